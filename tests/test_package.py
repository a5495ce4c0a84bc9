import subprocess
import sys

import pytest

import stability


def modules_after(statement):
    code = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_importing_the_package_loads_nothing_heavy():
    assert modules_after("import stability").isdisjoint({"torch", "numba", "matplotlib", "sklearn"})


def test_the_default_engine_needs_no_torch_or_plots():
    fit = "import stability; stability.DropoutMLPClassifier(patience=None).fit([[0], [1]], [0, 1])"
    assert modules_after(fit).isdisjoint({"torch", "matplotlib"})


@pytest.mark.parametrize("part", [">>>", "See Also", ":doc:"])
def test_every_public_function_and_class_has_an_example_and_leads_on(part):
    public = [getattr(stability, name) for name in stability.__all__ if name != "metrics"]
    public += [getattr(stability.metrics, name) for name in stability.metrics.__all__]
    assert [thing.__name__ for thing in public if part not in thing.__doc__] == []
