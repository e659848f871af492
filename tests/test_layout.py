import ast
import re
import subprocess
import sys

import pytest

from helpers import ROOT

# From the top down: a module may import those in its own row or below.
LAYERS = [
    "run_summarization",
    "commands",
    "web",
    "api",
    "storage",
    "output passage_choice reader_responses",
    "responses scoring",
    "beam_search span_choice",
    "model pretrained",
    "losses",
    "hybrid_decoder",
    "network",
    "attention_util kernels runtime",
    "batcher",
    "corpus",
    "data",
    "defaults",
    "settings progress backend util",
]


def test_imports_point_down():
    level = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    for path in set((ROOT / "refnet").rglob("*.py")) - {ROOT / "refnet" / "__init__.py"}:
        own = level[path.relative_to(ROOT / "refnet").parts[0].replace(".py", "")]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("refnet"):
                imported = {f"{node.module}.{alias.name}".split(".")[1] for alias in node.names}
                assert min(level[name] for name in imported) >= own, (path, imported)


def test_the_kernels_know_nothing_of_refnet():
    for path in (ROOT / "refnet" / "kernels").glob("*.py"):
        assert set(re.findall(r"refnet\.(\w+)", path.read_text())) <= {"backend", "kernels"}, path


@pytest.mark.slow
def test_attention_util_works_alone(tmp_path):
    (tmp_path / "attention_util.py").write_bytes((ROOT / "attention_util.py").read_bytes())
    code = (
        "import sys, attention_util as a\n"
        "context, _ = a.attention_context_vector(a.tf.ones([2, 3, 4]), a.tf.ones([2, 5]))\n"
        "print(context.shape, 'refnet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"(2, 4) False\n"
