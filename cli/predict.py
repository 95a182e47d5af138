"""`nightcast predict`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from nightcast.cli.options import studies_of
from nightcast.cli.output import say, show_json, show_notes
from nightcast.flows import predict as flow
from nightcast.runtime.session import study_folder
from nightcast.store.exports import as_csv


def predict(options: Namespace) -> None:
    (study,) = studies_of(options)
    folder = study_folder(study, options.artifacts)
    if options.out:
        out = Path(options.out).expanduser()
        prediction = flow.predict_to_file(study, folder, options.data, out, options.files)
    else:
        prediction = flow.predict(study, folder, options.data)
    show_notes((note.model_dump() for note in prediction.notes), error=True)
    if options.json:
        rows = {
            name: json.loads(table.to_json(orient="records", date_format="iso", double_precision=15))
            for name, table in ({"forecast": prediction.table} | prediction.others).items()
        }
        show_json({"model": prediction.model, **rows})
    elif options.out:
        say(f"Wrote {len(prediction.table):,} rows to {options.out}")
        for name, table in prediction.others.items():
            say(f"Wrote {len(table):,} rows to {flow.beside(Path(options.out), name)}")
    else:
        as_csv(prediction.table, sys.stdout)
        if prediction.others:
            say(f"For the {' and '.join(prediction.others)} too, give --out or --json.", error=True)
