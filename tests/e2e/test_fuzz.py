"""Each fuzz target, on its seeds and on the inputs that once broke it."""
import pytest

from fuzz.seeds import FINDINGS, TARGETS, write_seeds
from support.paths import BUILD


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_and_findings_do_no_harm(module_devprof, tmp_path, target):
    inputs = write_seeds(target, module_devprof, tmp_path) + sorted(FINDINGS.glob(f"{target}/*"))
    result = module_devprof(*inputs, program=BUILD / "tests/fuzz/replay",
                            env={"FUZZ_TARGET": target})
    assert result.stdout.splitlines() == [str(path) for path in inputs] != []
