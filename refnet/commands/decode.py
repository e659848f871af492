"""Write responses, their scores and a report."""

import json
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, Optional, Sequence, Tuple

from refnet.api import RefNet, Response
from refnet.commands.evaluation import Decoded, Evaluation
from refnet.corpus.conversations import DEFAULT_BACKGROUND, read_turns
from refnet.data import Dataset, write_examples
from refnet.scoring.report import Report
from refnet.scoring.scorer import MultiReferences, multi_references, table
from refnet.settings import DATA, SEARCH, Flags, with_role
from refnet.storage import checkpoints, saved_model
from refnet.storage.data_files import WHOLE, DataFiles, locate
from refnet.storage.prepared import Tally, examples_from
from refnet.storage.results import HYPOTHESES, OUTPUT, REFERENCES, REPORT, SCORES, results_folder
from refnet.util import UserError, digest, log, write_json

_DECODING = with_role(DATA, SEARCH)  # what changes the responses of given weights


@contextmanager
def _as_dataset(files: Sequence[Path], raw: bool, background_setting: str, limit: int) -> Iterator[Dataset]:
    """Raw text is prepared into a temporary file, so it takes the same path as prepared data."""
    if not raw:
        yield Dataset(files)
        return
    with tempfile.TemporaryDirectory() as scratch:
        path, tally = Path(scratch, "examples.bin"), Tally()
        write_examples(path, examples_from(read_turns(files, background_setting, need_response=False), limit, tally))
        tally.report(files[0].name)
        yield Dataset([path])


def _check(dataset: Dataset, limit: int, multi: Optional[MultiReferences]) -> None:
    """Meets any bad record or missing id before the long part."""
    cut = 0
    for example in dataset:
        cut += len(example.background) > limit
        if multi:
            multi.require(example.example_id)
    if cut:
        log.info("%s backgrounds are cut to their first %d tokens (--max_bac_enc_steps)", f"{cut:,}", limit)


def _default_folder(model: RefNet, files: Sequence[Path], variant: Optional[str]) -> Path:
    """A name that differs whenever the responses could."""
    if model.experiment is None:
        raise UserError("without an experiment, give --output_dir")
    usual = {**model.experiment.settings.replace(beam_size=model.settings.beam_size).values(_DECODING), "beam_size": 1}
    used = model.settings.values(_DECODING)
    parts = [files[0].stem[:80], variant, model.checkpoint.name.replace("model.", "")]
    parts += [f"{name}={value}" for name, value in used.items() if value != usual[name]]
    if files != [model.experiment.split("test")]:
        parts.insert(1, digest(files)[:8])
    if model.checkpoint.resolve().parent != model.experiment.train_dir.resolve():
        parts.append(digest(checkpoints.files(model.checkpoint)[:1])[:8])
    return model.experiment.root / "decode" / "-".join(filter(None, parts))


def _answer_fields(response: Response) -> Dict[str, Any]:
    fields = {name: getattr(response, name) for name in ("response", "spans", "actions", "text", "score")}
    return {**fields, "quotes": [quote._asdict() for quote in response.quotes]}


def _line(decoded: Decoded, n_best: bool) -> str:
    example, response, scores = decoded
    line = {"example_id": example.example_id, **_answer_fields(response)}
    if example.response is not None:
        line.update(reference=" ".join(example.response), reference_span=" ".join(example.span))
    if example.span_found:
        line["span_found"] = True
    if n_best:
        line["n_best"] = [_answer_fields(each) for each in (response, *response.alternatives)]
    return json.dumps({**line, **scores}, ensure_ascii=False)


def decode(
    model: RefNet,
    data: DataFiles,
    background_setting: Optional[str] = None,
    output_dir: Optional[Path] = None,
    multi: Optional[MultiReferences] = None,
) -> Tuple[Path, Dict[str, Any]]:
    """Decodes the test split. Returns the folder of results, and the scores if there are references."""
    files, limit = data.split("test"), model.settings.max_bac_enc_steps
    if data.raw and model.experiment and digest(files) == model.experiment.origin.inputs.get(WHOLE):
        log.warning(
            "This is the file that the model was trained on. Without --data_path, only its test part is scored."
        )
    trained_with = model.experiment.origin.background if model.experiment else None
    background_setting = background_setting or trained_with or DEFAULT_BACKGROUND
    variant = background_setting if data.raw and background_setting != DEFAULT_BACKGROUND else None
    folder = output_dir or _default_folder(model, files, variant)
    with ExitStack() as stack:
        dataset = stack.enter_context(_as_dataset(files, data.raw, background_setting, limit))
        if not len(dataset):
            raise UserError(f"{files[0]} has no examples")
        _check(dataset, limit, multi)
        log.info("Decoding %s examples with %s", f"{len(dataset):,}", model.checkpoint)

        staging = stack.enter_context(
            results_folder(folder, files, [OUTPUT, SCORES, HYPOTHESES, REFERENCES, REPORT], variant)
        )
        output, hypotheses, references, page = (
            stack.enter_context((staging / name).open("w", encoding="utf-8", errors="surrogateescape"))
            for name in (OUTPUT, HYPOTHESES, REFERENCES, REPORT)
        )
        evaluation, report = Evaluation(model, dataset, multi), Report(page, model.settings)
        for decoded in evaluation:
            print(_line(decoded, model.settings.n_best > 1), file=output)
            print(decoded.response.response, file=hypotheses)
            print(*(decoded.example.response or ()), file=references)
            report.add(*decoded)

        scores = evaluation.scores()
        how = {
            "examples": len(dataset),
            "checkpoint": str(model.checkpoint),
            "search": model.settings.values(_DECODING),
        }
        report.finish({**scores, **how})
        if scores:
            scores.update(how)
            write_json(staging / SCORES, scores)
        if "bleu" not in scores:
            (staging / REFERENCES).unlink()
    return folder, scores


def run(flags: Flags) -> None:
    data = locate(flags.data_path) if flags.data_path else None
    model = RefNet(saved_model.named_by(flags), flags.settings)
    if data is None:
        if not (model.experiment and model.experiment.split("test")):
            raise UserError("the model has no test split of its own: give --data_path")
        data = locate(model.experiment.data_dir)
    folder, scores = decode(model, data, flags.background, flags.output_dir, multi_references(flags.multi_ref_path))
    if scores:
        print(table(scores))
    print(f"Results: {folder}")
