"""Two ground-state solvers in JAX: the paper's recipe by Adam, and damped Gauss-Newton on the relative loss.

Both fit V = a quadratic + a multiple of f + one layer of softplus units, and carry the Laplacian forward in closed
form. Each solver is a generator that yields its weights after every stretch of work, the first time once it has
compiled everything.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from problems import Problem
from scipy import linalg
from scipy.special import huber

jax.config.update("jax_enable_x64", True)

Weights = dict[str, Array]
RITZ_BATCH = 512
# The best of a few values each, over the three problems.
ADAM_BATCH, ADAM_RATE, DAMPING = 128, 3e-3, 5e-3
POINTS_A_WEIGHT = 4


@dataclass(frozen=True, eq=False)
class Setup:
    """A problem, and what a user who has studied it would choose."""

    problem: Problem
    start: np.ndarray
    horizon: float
    # Unit j sees the coordinates `seen[j]` of the state in the orthonormal `basis`.
    basis: np.ndarray
    seen: np.ndarray
    scale: float
    dt: float
    # Walkers feel between this share of the control and all of it, so that they keep to more than one route.
    least_pull: float


def initial(setup: Setup, key: Array) -> Weights:
    (units, width), dim = setup.seen.shape, setup.problem.dim
    first, second = jax.random.split(key)
    return {
        "inner": jax.random.normal(first, (units, width)) * 2 / (setup.scale * np.sqrt(width)),
        "bias": jax.random.normal(second, (units,)) * 1.5,
        "outer": jnp.zeros(units),
        "quadratic": jnp.zeros(dim * (dim + 1) // 2),
        "linear": jnp.zeros(dim),
        "cost": jnp.zeros(1),
        "rate": jnp.zeros(1),
    }


def slope(formula: Callable[[Any], Any], x: Array) -> Array:
    return jax.vmap(jax.grad(formula))(x).astype(x.dtype)


def laplacian(formula: Callable[[Any], Any], x: Array) -> Array:
    return jax.vmap(lambda point: jnp.trace(jax.hessian(formula)(point)))(x).astype(x.dtype)


def matrices(setup: Setup, weights: Weights) -> tuple[Array, Array]:
    """The units' weights on the state, and the Hessian of the quadratic."""
    dim, kind = setup.problem.dim, weights["inner"].dtype
    upper = jnp.zeros((dim, dim), kind).at[np.triu_indices(dim)].set(weights["quadratic"])
    return jnp.einsum("uk,ukd->ud", weights["inner"], setup.basis[setup.seen].astype(kind)), upper + upper.T


def derivatives(setup: Setup, weights: Weights, x: Array) -> tuple[Array, Array, Array]:
    """V, its gradient and its Laplacian. The compiler drops those that are not used."""
    (inner, hessian), outer, cost = matrices(setup, weights), weights["outer"], setup.problem.cost
    z = x @ inner.T + weights["bias"]
    gate, bowl = jax.nn.sigmoid(z), x @ hessian
    value = jax.nn.softplus(z) @ outer + ((bowl / 2 + weights["linear"]) * x).sum(1)
    gradient = gate @ (outer[:, None] * inner) + bowl + weights["linear"]
    bend = (gate * (1 - gate)) @ (outer * (inner**2).sum(1)) + jnp.trace(hessian)
    extra = (jax.vmap(cost)(x).astype(x.dtype), slope(cost, x), laplacian(cost, x))
    value, gradient, bend = (own + weights["cost"] * it for own, it in zip((value, gradient, bend), extra, strict=True))
    return value, gradient, bend


def cost_rates(problem: Problem, x: Array, gradient: Array, bend: Array) -> Array:
    """𝒦V at each point, which is constant for the ground state."""
    steering = ((slope(problem.energy, x) + gradient / 2) * gradient).sum(1)
    return bend / (2 * problem.beta) - steering + jax.vmap(problem.cost)(x).astype(x.dtype)


@partial(jax.jit, static_argnums=0)
def residuals(setup: Setup, weights: Weights, x: Array) -> Array:
    return cost_rates(setup.problem, x, *derivatives(setup, weights, x)[1:]) - weights["rate"]


@partial(jax.jit, static_argnums=0)
def jacobian(setup: Setup, weights: Weights, x: Array) -> Array:
    """The derivative of each residual by each weight, in the order of `ravel_pytree`."""
    problem, (rows, columns) = setup.problem, np.triu_indices(setup.problem.dim)
    inner, outer, diffusion = matrices(setup, weights)[0], weights["outer"], 1 / (2 * problem.beta)
    drift = -slope(problem.energy, x) - derivatives(setup, weights, x)[1]
    gate = jax.nn.sigmoid(x @ inner.T + weights["bias"])
    bump, spread, along = gate * (1 - gate), diffusion * (inner**2).sum(1), drift @ inner.T
    by_bias = outer * bump * ((1 - 2 * gate) * spread + along)
    seen, pushed = ((vector @ setup.basis.T)[:, setup.seen] for vector in (x, drift))
    direct = 2 * diffusion * bump[..., None] * weights["inner"] + gate[..., None] * pushed
    parts = {
        "inner": by_bias[..., None] * seen + outer[:, None] * direct,
        "bias": by_bias,
        "outer": bump * spread + gate * along,
        "quadratic": drift[:, rows] * x[:, columns]
        + drift[:, columns] * x[:, rows]
        + 2 * diffusion * (rows == columns),
        "linear": drift,
        "cost": diffusion * laplacian(problem.cost, x) + (drift * slope(problem.cost, x)).sum(1),
        "rate": -jnp.ones(len(x)),
    }
    return jnp.concatenate([part.reshape(len(x), -1) for part in jax.tree.leaves(parts)], axis=1)


def single(tree: Any) -> Any:
    return jax.tree.map(lambda array: array.astype(jnp.float32), tree)


@partial(jax.jit, static_argnums=0)
def walk(setup: Setup, weights: Weights | None, x: Array, key: Array, steps: int) -> Array:
    """Euler steps of the controlled process, which starts anew once a horizon. With no weights, of the free one."""
    problem, ranks = setup.problem, np.linspace(0, 1, len(x), dtype=np.float32)[:, None]
    pull = np.minimum(1, setup.least_pull + 2 * ranks * (1 - setup.least_pull))
    noise = np.sqrt(setup.dt / problem.beta).astype(np.float32) * (1 if weights is None else 1.3 - 0.3 * ranks)

    def step(index: int, x: Array) -> Array:
        first, second = jax.random.split(jax.random.fold_in(key, index))
        drift = -slope(problem.energy, x)
        if weights is not None:
            drift -= pull * derivatives(setup, single(weights), x)[1]
        move = jnp.clip(setup.dt * drift, -setup.scale / 4, setup.scale / 4)
        moved = x + move + noise * jax.random.normal(first, x.shape, jnp.float32)
        is_over = jax.random.uniform(second, (len(x), 1), jnp.float32) < setup.dt / setup.horizon
        return moved if weights is None else jnp.where(is_over, single(setup.start), moved)

    return jax.lax.fori_loop(0, steps, step, x.astype(jnp.float32))


def ritz_loss(setup: Setup, weights: Weights, x: Array) -> Array:
    """⟨φ, Lφ⟩ / ⟨φ, φ⟩ over 2β², from points of the free process."""
    value, gradient, _ = derivatives(setup, weights, x)
    local = (gradient**2).sum(1) / 2 + jax.vmap(setup.problem.cost)(x).astype(x.dtype)
    return jax.nn.softmax(-2 * setup.problem.beta * value) @ local


def relative_loss(setup: Setup, weights: Weights, x: Array) -> Array:
    return residuals(setup, weights, x).var()


@partial(jax.jit, static_argnums=(0, 1))
def adam(setup: Setup, loss: Any, weights: Weights, state: Any, batches: Array, rate: float) -> tuple[Weights, Any]:
    """One step for each batch, in single precision."""

    def step(carry: tuple[Weights, Any], x: Array) -> tuple[tuple[Weights, Any], None]:
        way, state = optax.scale_by_adam(b2=0.99).update(jax.grad(loss, 1)(setup, carry[0], x), carry[1])
        return (jax.tree.map(lambda old, change: old - rate * change, carry[0], way), state), None

    return jax.lax.scan(step, (weights, state), batches)[0]


def keys() -> Iterator[Array]:
    key = jax.random.key(0)
    while True:
        key, fresh = jax.random.split(key)
        yield fresh


def warm_up(setup: Setup, walkers: int, draws: Iterator[Array]) -> tuple[Weights, Array]:
    """Ritz steps, which give a control that holds the process; and walkers that have spread under it."""
    free = jnp.tile(single(setup.start), (4 * RITZ_BATCH, 1))
    free = walk(setup, None, free, next(draws), round(setup.horizon / setup.dt))
    weights = single(initial(setup, next(draws)))
    state = optax.scale_by_adam().init(weights)
    for rate in np.geomspace(1e-2, 3e-3, 8).tolist():
        free = walk(setup, None, free, next(draws), 20)
        batches = jnp.tile(free.reshape(4, RITZ_BATCH, -1), (10, 1, 1))
        weights, state = adam(setup, ritz_loss, weights, state, batches, rate)
    return weights, walk(setup, weights, jnp.resize(free, (walkers, setup.problem.dim)), next(draws), 50)


def paper_recipe(setup: Setup, cap: float) -> Iterator[Weights]:
    """Adam on the relative loss, at a rate that falls to nothing as the time runs out."""
    for is_rehearsal in (True, False):
        draws, begun = keys(), time.perf_counter()
        weights, x = warm_up(setup, 4096, draws)
        state = optax.scale_by_adam().init(weights)
        while True:
            rate = ADAM_RATE * max(1e-3, 1 - (time.perf_counter() - begun) / cap) ** 2
            x = walk(setup, weights, x, next(draws), 10)
            batches = jax.random.permutation(next(draws), jnp.tile(x, (4, 1))).reshape(-1, ADAM_BATCH, x.shape[1])
            weights, state = adam(setup, relative_loss, weights, state, batches, rate)
            yield weights
            if is_rehearsal:
                break


def gauss_newton(setup: Setup, _cap: float) -> Iterator[Weights]:
    """Damping that falls with the loss, Huber weights for walkers that stray, and a line search on fresh points."""
    count = POINTS_A_WEIGHT * ravel_pytree(initial(setup, jax.random.key(0)))[0].size
    for is_rehearsal in (True, False):
        draws = keys()
        weights, walkers = warm_up(setup, count, draws)
        weights["rate"] += residuals(setup, weights, walkers).mean()
        flat, unravel = ravel_pytree(jax.tree.map(lambda array: array.astype(float), weights))
        weights, unravel = unravel(flat), jax.jit(unravel)
        while True:
            misses, rows = (np.asarray(of(setup, weights, walkers.astype(float))) for of in (residuals, jacobian))
            knee = 10 * np.median(abs(misses))
            trust = np.sqrt(np.minimum(1, knee / abs(misses)) / count)
            misses, rows = trust * misses, (trust[:, None] * rows).T
            gram = linalg.blas.dsyrk(1, rows)
            gram[np.diag_indices(flat.size)] += DAMPING * (misses @ misses) + 1e-13 * gram.diagonal()
            factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
            step = linalg.cho_solve(factor, linalg.blas.dgemv(1, rows, misses), check_finite=False)
            walkers = walk(setup, weights, walkers, next(draws), 10)
            trials = [np.asarray(flat) - pace * step for pace in (1, 0.5, 0.25, 0.1)]
            losses = [huber(knee, residuals(setup, unravel(trial), walkers.astype(float))).sum() for trial in trials]
            flat = trials[np.argmin(losses)]
            weights = unravel(flat)
            yield weights
            if is_rehearsal:
                break
