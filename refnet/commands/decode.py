"""Write responses, their scores and a report."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Dict, NamedTuple, Optional, Sequence, Set

from refnet.api import opened
from refnet.commands.answering import Evaluation
from refnet.corpus.tally import Tally
from refnet.corpus.turns import Reading
from refnet.data import Dataset
from refnet.scoring.references import MultiReferences, multi_references
from refnet.scoring.scorer import table
from refnet.scoring.training_overlap import also_in_training
from refnet.settings import DATA, SEARCH, Flags, Settings, with_role
from refnet.storage import results, saved_reader
from refnet.storage.data_files import WHOLE, locate
from refnet.storage.experiment import refuse_as_output
from refnet.storage.ownership import Source
from refnet.storage.prepared import as_dataset
from refnet.storage.results import HYPOTHESES, OUTPUT, REFERENCES, REPORT, SCORES, Job
from refnet.storage.saved_reader import Saved, SavedReader
from refnet.util import UserError, log, write_json
from refnet.web.report import Report

_DECODING = with_role(DATA, SEARCH)  # what changes the responses of given weights
_FILES = (OUTPUT, SCORES, HYPOTHESES, REFERENCES, REPORT)


class Decoding(NamedTuple):
    """What a command line asks to have decoded, and where to. Finding that out writes nothing."""

    saved: Saved
    settings: Settings
    files: Sequence[Path]
    reading: Optional[Reading]  # for raw text
    job: Job
    folder: Path

    @classmethod
    def of(cls, flags: Flags) -> "Decoding":
        data = locate(flags.data_path) if flags.data_path else None
        saved = saved_reader.named_by(flags)
        experiment, settings = saved.experiment, saved.settings_with(flags.settings)
        trained_with = experiment.origin.background if experiment else ""
        if data:
            data.check_background(flags.background)
            files = data.split("test")
        else:
            files = list(filter(None, [experiment and experiment.data.split("test")]))
            if not files:
                raise UserError("the model has no test split of its own: give --data_path")
        reading = Reading(flags.background or saved.reading.background_setting) if data and data.raw else None
        if not reading and flags.background not in ("", (data and data.background) or trained_with):
            raise UserError(f"--background={flags.background} needs Holl-E's raw files: {files[0]} is prepared already")
        variant = reading.background_setting if reading and reading != Reading() else None
        job = Job("decode", Source.of(files), variant, saved.source)
        if reading and experiment and job.input.digest == experiment.origin.inputs.get(WHOLE):
            log.warning("The model was trained on this file. Without --data_path, only its test part is scored.")
        folder = flags.output_dir or _default_folder(saved, settings, files, job)
        refuse_as_output(folder)
        return cls(saved, settings, files, reading, job, folder)

    def output(self) -> Path:
        """The file of responses, which is written now unless it is there."""
        if not results.is_done(self.folder, self.job):
            self.write(None)
        return self.folder / OUTPUT

    def write(self, multi: Optional[MultiReferences]) -> Dict[str, Any]:
        """Fills the folder, and returns any scores. Without `multi`, they use the references that it had before."""
        results.claim(self.folder, self.job, _FILES)
        multi = multi or multi_references(results.earlier_references(self.folder, self.job))
        tally = Tally(self.files[0].name, self.settings)
        with as_dataset(self.files, self.reading, tally) as dataset:
            tally.report()
            tally.warn(None if isinstance(self.saved, SavedReader) else self.saved.vocab)
            if multi:
                for example_id in tally.ids:  # now, not after the long part
                    multi.require(example_id)
            trained_on = self._trained_on(dataset)
            half = "" if self.settings.actions == "both" else f" and --actions={self.settings.actions}"
            log.info(f"Decoding with {self.saved.checkpoint}{half}")
            model = opened(self.saved, self.settings)
            try:
                with results.results_folder(self.folder, self.job.against(multi), _FILES) as staging:
                    evaluation = Evaluation(model, dataset, multi, trained_on or ())
                    return self._fill(staging, evaluation, training_known=trained_on is not None)
            finally:
                model.close()

    def _trained_on(self, dataset: Dataset) -> Optional[Set[int]]:
        """The positions of the turns that were also in training, if the training data is known."""
        experiment = self.saved.experiment
        try:
            return also_in_training(dataset, Dataset([experiment.data.file("train.bin")])) if experiment else None
        except UserError as error:  # a model needs no training data to answer
            log.warning(f"Not counting the turns that were also in training, since {error}")
            return None

    def _fill(self, staging: Path, evaluation: Evaluation, training_known: bool) -> Dict[str, Any]:
        with ExitStack() as stack:
            output, hypotheses, references, page = (
                stack.enter_context((staging / name).open("w", encoding="utf-8", errors="surrogateescape"))
                for name in (OUTPUT, HYPOTHESES, REFERENCES, REPORT)
            )
            report = Report(page, self.settings)
            for decoded in evaluation:
                print(json.dumps(decoded.fields(self.settings.n_best > 1), ensure_ascii=False), file=output)
                print(decoded.response.response, file=hypotheses)
                print(*(decoded.example.response or ()), file=references)
                report.add(*decoded)
            scores = evaluation.scores()
            if scores and training_known:
                scores.setdefault("also_in_training", 0)
            how = {"checkpoint": str(self.saved.checkpoint), "search": self.settings.values(_DECODING)}
            how.update({"reader": self.saved.checkpoint} if isinstance(self.saved, SavedReader) else {})
            report.finish(scores, {**how, "input": [str(path) for path in self.files]})
        evaluation.warn_if_useless(scores)
        if scores:
            write_json(staging / SCORES, {**scores, **how})
        if "bleu" not in scores:
            (staging / REFERENCES).unlink()
        return scores


def _default_folder(saved: Saved, settings: Settings, files: Sequence[Path], job: Job) -> Path:
    """A name that differs whenever the responses could."""
    experiment = saved.experiment
    if experiment is None or isinstance(saved, SavedReader):
        raise UserError("without an experiment, give --output_dir")
    usual = {**saved.settings.replace(beam_size=settings.beam_size).values(_DECODING), "beam_size": 1}
    parts = [files[0].stem[:80], job.variant, saved.checkpoint.name.replace("model.", "")]
    parts += [f"{name}={value}" for name, value in settings.values(_DECODING).items() if value != usual[name]]
    if list(files) != [experiment.data.folder / "test.bin"]:
        parts.insert(1, job.input.digest[:8])
    if saved.checkpoint.resolve().parent != experiment.train_dir.resolve():
        parts.append(saved.source.digest[:8])
    return experiment.root / "decode" / "-".join(filter(None, parts))


def run(flags: Flags) -> None:
    if not flags.single_pass:
        raise UserError("decode always makes a single pass: --nosingle_pass is for --mode=eval")
    decoding = Decoding.of(flags)
    scores = decoding.write(multi_references(flags.multi_ref_path))
    if scores:
        print(table(scores))
    print(f"Results: {decoding.folder}")
