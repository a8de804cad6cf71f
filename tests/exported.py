"""Holds the modules in the current folder to cases.json, with the array library that the argument names."""

import importlib
import json
import math
import sys
import warnings
from pathlib import Path

import numpy as np

USES_TORCH = sys.argv[1] == "torch"
xp = importlib.import_module(sys.argv[1])


def array(numbers):
    return xp.asarray(numbers, dtype=xp.float64)


def agree(found, truth):
    assert tuple(found.shape) == np.shape(truth), (found.shape, np.shape(truth))
    assert not USES_TORCH or isinstance(found, xp.Tensor)
    np.testing.assert_allclose(np.array(found.tolist(), float).reshape(found.shape), truth, rtol=1e-10, atol=1e-10)


def refuses(function, *arguments):
    try:
        function(*arguments)
    except ValueError:
        return True
    return False


def check(module, case):
    x = array(case["x"])
    for timed in case["timed"]:
        t, rows = array(timed["t"]), np.array(timed["rows"])
        agree(module.value(x, t), rows[:, 0])
        agree(module.control(x, t), rows[:, 1:-1])
        agree(module.extrapolated(x, t), rows[:, -1])
    if case["long_run"]:
        agree(module.long_run_value(x), np.array(case["long_run"])[:, 0])
        agree(module.long_run_control(x), np.array(case["long_run"])[:, 1:-1])
    else:
        assert refuses(module.long_run_control, x)
    check_shapes(module, x, timed["t"], rows)
    if USES_TORCH:
        assert module.control(x.float(), 0.5).dtype == xp.float32
        check_autograd(module, x, case)


def check_shapes(module, x, t, rows):
    agree(module.control(x[3], t), rows[3, 1:-1])
    agree(module.value(x[3], t), rows[3, 0])
    agree(module.control(x[:0], t), rows[:0, 1:-1])
    agree(module.value(x.reshape(4, -1, module.DIM), t), rows[:, 0].reshape(4, -1))
    agree(module.value(x[3], [t, t]), rows[[3, 3], 0])
    agree(module.value(xp.tile(x, (70, 1)), t), np.tile(rows[:, 0], 70))
    if module.DIM == 1:
        agree(module.control(x[:, 0], t), rows[:, 1])
    else:
        assert refuses(module.control, x[:, 1:], t)
    assert math.isinf(module.T) or refuses(module.control, x, module.T + 0.1)


def check_autograd(module, x, case):
    timed = case["timed"][0]
    x = x.clone().requires_grad_()
    module.value(x, array(timed["t"])).sum().backward()
    # A branch that is not taken may still put NaN into PyTorch's gradient.
    defined = x.grad.isfinite().all(1).numpy()
    assert defined.mean() > 0.3
    if not case["has_sigma"]:
        np.testing.assert_allclose(-x.grad.numpy()[defined], np.array(timed["rows"])[defined, 1:-1], 1e-8, 1e-8)


warnings.simplefilter("error")
sys.path.insert(0, "")
cases = json.loads(Path("cases.json").read_text())
for each in cases:
    print(each["module"], file=sys.stderr)
    check(importlib.import_module(each["module"]), each)
print(len(cases), "modules agree")
