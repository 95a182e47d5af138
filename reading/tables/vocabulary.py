"""The words and shapes that cells and headers come in. Patterns suit both `re` and Arrow's RE2."""

import re
import unicodedata

MISSING_TEXT = ("", "na", "n/a", "#n/a", "nan", "<na>", "null", "\\n", "?", ".")
# In a column of words, "none" or "-" may well be a category.
MISSING = (
    *MISSING_TEXT,
    *("n.a.", "n.a", "n/e", "n/d", "n.d.", "nd", "none", "nil", "nat", "missing", "(null)", "#na", "-nan"),
    *("..", "...", "…", "-", "--", "---", "–", "—", "−", ":", "*", "#value!", "#div/0!", "#ref!", "#num!"),
)
TRUE = ("true", "yes", "t", "y", "wahr", "vrai", "verdadero")
FALSE = ("false", "no", "f", "n", "falsch", "faux", "falso")

# English, German, French, Spanish, Portuguese, Italian, Dutch and Indonesian.
_MONTHS = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz maerz mrz mars marzo março maart mrt maret",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus agustus agt",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre desember",
)
MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"
}
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)(?:s|r|rs|day|sday|nesday|rsday|urday)?"

_PARTS = {
    "year": "year yr yy yyyy jahr année annee año ano anno jaar tahun 년 연도 년도 年",
    "quarter": "quarter qtr quartal trimestre 분기",
    "month": "month mo mon mth mnth mm monat mois mes mês mese maand bulan 월 月",
    "week": "week wk weekofyear isoweek woche kw semaine semana 주",
    "yearday": "doy dayofyear yday jday",
    "day": "day dy dd da dom dayofmonth tag jour día dia giorno dag hari 일 日",
    "hour": "hour hr hh hrs he hourending hourofday stunde heure hora ora uur jam 시 시간 時",
    "minute": "minute min mn mi minuto 분",
    "second": "second sec ss 초",
}
PARTS = {name: part for part, names in _PARTS.items() for name in names.split()}
_TIME_WORDS = (
    "date time datetime timestamp stamp ds dt ts period epoch unix utc datum zeit uhrzeit fecha data tanggal "
    "waktu tijd дата время 날짜 일시 일자 시각 日期 时间 日付 yyyymmdd yyyymm yearmonth hhmm"
)
TIME_WORDS = frozenset(_TIME_WORDS.split())
TOTAL = re.compile(
    r"(?i)\W*(?:grand |sub)?(?:totals?|totale|sum|summe|gesamt|average|mean|count|합계|총계|평균|合計|合计)\b"
)

SPACES = " \0\t\r\n\xa0\u202f\u2009\u200b\ufeff"
CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[€£¥₩₹₽₺₪₫฿₱₦₿￥￦원円元]|Rp\.?|Rs\.?|kr\.?|zł|Kč"
    r"|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|KRW|INR|BRL|MXN|SEK|NOK|DKK|PLN|ZAR|IDR|HKD|SGD)"
)
_MONTH = f"(?:{'|'.join(sorted(MONTHS, key=lambda name: (-len(name), name)))})"
CLOCK = r"(?i)^(?:오전 ?|오후 ?)?\d{1,2}(?::\d\d|\.(?:00|1[3-9]|[2-5]\d)\.\d\d$|h\d\d|시| ?[ap]m$)"
DATE = (
    rf"(?i)^['=\x22]*(?:{WEEKDAY}\.?,? +)?(?:"
    r"\d{1,4} ?[-/] ?\d{1,2}(?:\D|$)|\d{1,2}[-/]\d{4}|\d{4} \d\d? \d\d?(?:\D|$)|\d\d? \d\d? \d{4}"
    r"|\d{1,4}\. ?\d{1,2}\. ?\d{1,4}(?:\D|$)|\d{4} ?[년年]|\d{8}[T _:-]\d"
    r"|(?:fy ?)?\d{4}\W*[qwmt]\d|q[1-4]\W*\d\d|[1-4]q\W*\d\d"
    rf"|\d{{1,4}}(?:st|nd|rd|th)?\W*(?:de |of )?{_MONTH}(?:[^a-z]|$)|{_MONTH}\W*\d)"
)
NUMBER = (
    rf"^['=\x22]*[(+−–-]* ?(?:{CURRENCY} ?)?[(+−–-]?(?:[.,]?\d[\d.,'’ \xa0{chr(0x202F)}{chr(0x2009)}]*"
    rf"(?:[eE][+-]?\d+)?|(?i:inf|infinity))(?:[%KMBTk]|bn|°[CF]?| ?{CURRENCY})?[)\x22–-]?$"
)
_DATE, _CLOCK, _NUMBER = map(re.compile, (DATE, CLOCK, NUMBER))


def shape(cell: str) -> str:
    """What a cell looks like: "date", "clock", "number", "word", or "" if it is blank or means missing."""
    cell = cell.strip(SPACES)
    if cell.isascii() and cell.replace(".", "", 1).isdigit():
        return "number"
    if cell.lower() in MISSING:
        return ""
    if _CLOCK.match(cell):
        return "clock"
    if _DATE.match(cell):
        return "date"
    return "number" if _NUMBER.match(cell) else "word"


def as_clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}"


def name_key(name: str) -> str:
    """Names with the same key differ only in letter case, spacing or Unicode form."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def part_named(name: str) -> str | None:
    """The part of a time that a column of this name holds."""
    return PARTS.get(re.sub(r"\(.*\)|\W", "", name_key(name)))


def names_time(name: str) -> bool:
    """Whether any word of the name speaks of time."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return part_named(name) is not None or not TIME_WORDS.isdisjoint(words)


def is_time_name(name: str) -> bool:
    """Whether the whole name, less any remark in brackets, means time: "Date", but not "Lead time"."""
    return part_named(name) is not None or re.sub(r"[(\[].*|\W", "", name_key(name)) in TIME_WORDS
