"""Score any system's output.jsonl by the paper's protocol."""

from refnet.scoring.lines import read_lines
from refnet.scoring.references import multi_references
from refnet.scoring.scorer import Scorer, table
from refnet.settings import Flags
from refnet.storage.experiment import refuse_as_output
from refnet.storage.ownership import Source
from refnet.storage.results import OUTPUT, SCORES, Job, results_folder
from refnet.util import UserError, write_json


def run(flags: Flags) -> None:
    path, multi = flags.required("data_path"), multi_references(flags.multi_ref_path)
    path = path / OUTPUT if path.is_dir() else path
    scorer = Scorer(multi)
    for line in read_lines(path, flags.given.get("tokenize"), need_ids=bool(multi)):
        scorer.add(line)
    scores = scorer.scores()
    if not scores:
        raise UserError(f"{path}: `reference` is missing or blank on every line")
    if flags.output_dir:
        refuse_as_output(flags.output_dir)
        with results_folder(flags.output_dir, Job("score", Source.of([path])).against(multi), [SCORES]) as staging:
            write_json(staging / SCORES, scores)
    print(table(scores))
