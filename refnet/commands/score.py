"""Score any system's output.jsonl by the paper's protocol."""

from refnet.scoring.scorer import multi_references, score_file, table
from refnet.settings import Flags
from refnet.storage.results import OUTPUT, SCORES, results_folder
from refnet.util import write_json


def run(flags: Flags) -> None:
    path = flags.required("data_path")
    path = path / OUTPUT if path.is_dir() else path
    scores = score_file(path, multi_references(flags.multi_ref_path), flags.tokenize)
    print(table(scores))
    if flags.output_dir:
        with results_folder(flags.output_dir, [path], [SCORES]) as staging:
            write_json(staging / SCORES, scores)
