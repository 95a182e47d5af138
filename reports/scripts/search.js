// Finding a series or total by a few of its letters.

const MOST_LISTED = 100;

function folded(text) {
  return text.normalize("NFD").replace(/\p{Diacritic}/gu, "").toLowerCase();
}

/** Those that have every word: names that hold the query whole come first, and the shortest of those. */
function matching(subjects, query) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  if (!words.length) return subjects;
  const phrase = words.join(" ");
  const found = subjects.filter(({ text }) => words.every((word) => text.includes(word)));
  return found.sort((a, b) => b.name.includes(phrase) - a.name.includes(phrase) || a.name.length - b.name.length);
}

class Search {
  constructor(subjects, onChoose) {
    this.onChoose = onChoose;
    this.hasSeveralTargets = subjects.some(({ target }) => target !== subjects[0].target);
    const searchable = subjects.map((subject) => ({
      subject,
      name: folded(subject.series),
      text: folded([subject.title, subject.level === "series" ? "" : subject.level, subject.status ?? ""].join(" ")),
    }));
    const input = document.getElementById("search");
    const find = () => matching(searchable, input.value).map(({ subject }) => subject);
    input.addEventListener("input", () => {
      const found = find();
      this.list(found);
      if (found.length) onChoose(found[0]);
    });
    this.list(find());
  }

  list(found) {
    const list = document.getElementById("matches");
    this.buttons = new Map(found.slice(0, MOST_LISTED).map((subject) => [subject, this.button(subject)]));
    list.replaceChildren(...this.buttons.values());
    list.scrollTop = 0;
    const more = found.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
    document.getElementById("match-count").textContent = found.length ? `${whole(found.length)} found${more}.` : "Nothing has that name.";
  }

  button(subject) {
    const { level, series, target, status, why } = subject;
    const isTotal = level !== "series";
    const tags = [isTotal && level !== "all" && `${level} total`, series && this.hasSeveralTargets && target];
    const button = element(
      "button",
      { type: "button", onclick: () => this.onChoose(subject) },
      level === "all" ? "Total" : series || target,
      " ",
      element("small", {}, tags.filter(Boolean).join(" · ")),
    );
    const trouble = status && status !== "ok" ? status : why && "check";
    if (trouble) button.append(" ", element("span", { className: "flag" }, trouble));
    return button;
  }

  mark(chosen) {
    for (const [subject, button] of this.buttons) button.setAttribute("aria-current", subject === chosen);
  }
}
