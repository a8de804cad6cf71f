//! Closed forms, quadrature, blocks and the choice between methods.

use crate::support::{Folder, assert_close, assert_honest};
use socc::diagnostic::Kind;
use socc::{Method, Options, Solution};

const CHAIN: &str =
    "state x[5] \n E = sum(x^2) / 4 + sum((x[2..5] - x[1..4])^2) / 4 - x[2] / 3 \n f = sum(x^2) / 4 + x[5]";

fn solve_by(method: Method, source: &str) -> Result<Solution, socc::Error> {
    socc::solve(&socc::parse(source, &[]).unwrap(), &Options { method, ..Options::default() })
}

#[track_caller]
fn solve(source: &str, expected: Method, reason: &str) -> Solution {
    let solution = solve_by(Method::Auto, source).unwrap();
    let summary = &solution.summary;
    assert!(summary.converged && summary.method == expected && summary.why.contains(reason), "{summary:?}");
    solution
}

fn probe(dim: usize, index: usize) -> Vec<f64> {
    (0..dim).map(|i| 0.7 * ((3 * i + 5 * index) as f64).sin()).collect()
}

/// The value ends as g and meets its equation by finite differences, and the control is `−σᵀ∇V`.
#[track_caller]
fn assert_solves_its_equation(solution: &Solution, tolerance: f64) {
    let (problem, step) = (&solution.problem, 1e-4);
    let (dim, horizon) = (problem.dim(), problem.horizon.unwrap());
    let value = |x: &[f64], t: f64| solution.value(x, t).unwrap();
    let column = |j: usize| -> Vec<f64> {
        let unit: Vec<f64> = (0..dim).map(|i| f64::from(i == j)).collect();
        problem.sigma.as_ref().map_or(unit.clone(), |sigma| sigma.matrix.apply(&unit))
    };
    for (index, share) in [0.01, 0.6, 0.93].into_iter().enumerate() {
        let (x, t) = (probe(dim, index), share * horizon);
        let at = |node| problem.graph.evaluate(node, &x);
        let moved = |along: &[f64], by: f64| -> Vec<f64> { x.iter().zip(along).map(|(x, v)| x + by * v).collect() };
        let slope = |along: &[f64]| (value(&moved(along, step), t) - value(&moved(along, -step), t)) / (2.0 * step);
        assert_close(value(&x, horizon), at(problem.terminal_cost), tolerance);
        let drift: Vec<f64> = problem.drift.iter().map(|&node| at(node)).collect();
        let mut residual = (value(&x, t + step) - value(&x, t - step)) / (2.0 * step);
        residual += slope(&drift) + at(problem.running_cost);
        for (j, u) in solution.control(&x, t).unwrap().into_iter().enumerate() {
            assert_close(u, -slope(&column(j)), tolerance);
            let [ahead, behind] = [step, -step].map(|by| solution.control(&moved(&column(j), by), t).unwrap()[j]);
            residual += (behind - ahead) / (4.0 * step * problem.beta) - 0.5 * u * u;
        }
        assert_close(residual, 0.0, tolerance);
    }
    if !problem.start.is_random() {
        assert_close(solution.summary.cost.unwrap().estimate, value(&problem.start.mean, 0.0), tolerance);
    }
}

#[test]
fn a_regulator_on_a_line_has_its_textbook_solution() {
    // However it is written, this is f = x² / 2 + 3.
    let source =
        "state x \n f = ((x + 1)^3 - x^3 - 3 * x - 1) / 6 + 3 \n beta = 2.5 \n T = 2 \n start = normal(1, 0.5)";
    let solution = solve(source, Method::Exact, "so is g");
    assert_honest(solution.summary.cost.unwrap(), 0.625 * 2_f64.tanh() + 2_f64.cosh().ln() / 5.0 + 6.0, 1e-12);
    assert_honest(solution.summary.lambda0.unwrap(), 2.5 + 37.5, 1e-12);
    assert_honest(solution.summary.lambda1.unwrap(), 7.5 + 37.5, 1e-12);
    assert_close(solution.control(&[3.0], 0.3).unwrap()[0], -3.0 * 1.7_f64.tanh(), 1e-10);
}

#[test]
fn quadratic_problems_of_every_kind_solve_their_equation() {
    let rotating = "state x[3] \n drift = [x[2] + 1, -2 * x[1] + x[3] / 2, x[3] / 3 - x[1]] \n f = sum(x^2) - x[2]";
    let noisy = "state x[2] \n sigma = [[1, 0.3], [-0.5, 2]] \n E = x[1] * x[2] / 4 - x[1]^2 / 8 \n f = sum((x - 1)^2)";
    let flat = "state x[3] \n f = (x[1] - x[2])^2 + x[3]";
    let long = "state x[40] \n E = sum((x[2..40] - x[1..39])^2) / 2 + x[7] \n f = sum(x^2) / 2 + 2";
    for (source, levels) in [(CHAIN, 2), (rotating, 1), (noisy, 2), (flat, 0), (long, 2)] {
        let source = format!("{source} \n g = sum((x - 0.5)^2) / 3 \n beta = 0.7 \n T = 3 \n start = 0.4");
        let solution = solve(&source, Method::Exact, "so is g");
        assert_solves_its_equation(&solution, 1e-6);
        assert_eq!([solution.summary.lambda0, solution.summary.lambda1].iter().flatten().count(), levels);
    }
}

#[test]
fn far_from_the_horizon_the_control_and_the_cost_rate_are_the_long_run_ones() {
    let rotating = "state x[2] \n drift = [x[2] + 1, x[2] / 3 - 2 * x[1]] \n f = sum(x^2) - x[2]";
    for source in [CHAIN, rotating] {
        let solution = solve(&format!("{source} \n beta = 3 \n T = 1e5"), Method::Exact, "so is g");
        let x = probe(solution.problem.dim(), 1);
        let pairs = solution.control(&x, 10.0).unwrap().into_iter().zip(solution.long_run_control(&x).unwrap());
        pairs.for_each(|(early, long_run)| assert_close(early, long_run, 1e-10));
        let spent = solution.value(&x, 0.0).unwrap() - solution.value(&x, 1e4).unwrap();
        assert_close(spent / 1e4, solution.cost_rate().unwrap().estimate, 1e-9);
    }
}

#[test]
fn a_horizon_past_the_runaway_is_refused() {
    // V = −tan(T − t) x² / 2 + …, which has its pole at π/2.
    let source = |horizon: f64| format!("state x \n f = -x^2 / 2 \n T = {horizon} \n start = 1");
    let cost = solve(&source(1.55), Method::Exact, "so is g").summary.cost.unwrap();
    assert_honest(cost, 0.5 * (1.55_f64.cos().ln() - 1.55_f64.tan()), 1e-9);
    assert_eq!(solve_by(Method::Auto, &source(1.58)).unwrap_err().kind(), Kind::Unsolvable);
    let turning = "state x[2] \n drift = [x[2], -x[1]] \n f = -sum(x^2) / 2 \n T = 7";
    for terminal in ["0", "cos(x[1])", "sum(x^4)"] {
        let refusal = solve_by(Method::Auto, &format!("{turning} \n g = {terminal}")).unwrap_err();
        assert!(refusal.messages()[0].text.contains("-∞"), "{refusal:?}");
    }
    // Steep walls at the end hold the reward off until π.
    assert!(solve_by(Method::Auto, &format!("{} \n g = x^4", source(2.0))).unwrap().summary.converged);
}

#[test]
fn with_no_costs_a_repelling_drift_is_left_alone() {
    let solution = solve("state x \n E = -x^2 / 2 \n T = 50 \n start = 1", Method::Exact, "so is g");
    assert_honest(solution.summary.cost.unwrap(), 0.0, 1e-12);
    assert_close(solution.control(&[2.0], 1.0).unwrap()[0], 0.0, 1e-12);
    assert_close(solution.long_run_control(&[2.0]).unwrap()[0], -4.0, 1e-12);
}

#[test]
fn mixtures_of_gaussians_are_exact() {
    let targets = "-logsumexp([-sum((x - 1)^2), -sum((x + 1)^2), -2 * sum(x^2), x[1] - sum(x^2)]) / 1.5";
    let written_out = "sum(x^2) / 5 - log(0.3 * exp(-sum((x - 1)^2)) + 2 / exp(x[2]^2) + 1) / 0.75";
    let rewards = "x[1]^2 - 2 * exp(-sum((x - 0.5)^2) / 2) - exp(-(x[2] + x[3] + 1)^2) / 3";
    for cost in [targets, written_out, rewards] {
        let solution = solve(&format!("{CHAIN} \n g = {cost} \n beta = 1.5 \n T = 2"), Method::Exact, "mixture");
        assert_solves_its_equation(&solution, 1e-6);
    }
}

#[test]
fn terminal_costs_of_few_directions_are_integrated() {
    let round = "state x[4] \n E = sum(x^2) / 2 \n f = sum(x^2)";
    let cases = [
        (CHAIN, "2 * (mean(x)^2 - 1)^2 + x[1]^2", "1 direction"),
        (CHAIN, "sum(x)^4 / 50 - 2 * sum(x)^2", "1 direction"),
        (CHAIN, "-logsumexp([-sum((x - 1)^2), -sum((x + 1)^2)]) / 4", "1 direction"),
        (CHAIN, "cos(x[1] + x[2]) * tanh(x[4])", "2 directions"),
        (round, "cos(sum(x)) + (x[1] - x[2])^4 / 9 + sin(x[3] - x[4])", "3 independent parts"),
        (round, "2 * exp(-sum((x - 0.5)^2) / 2)", "one distance"),
    ];
    for (regulator, cost, form) in cases {
        let source = format!("{regulator} \n g = {cost} \n beta = 1.5 \n T = 2 \n start = 0.3");
        assert_solves_its_equation(&solve(&source, Method::Exact, form), 2e-3);
    }
}

#[test]
fn the_problem_of_han_jentzen_and_e_has_its_published_cost() {
    let source = "state x[100] \n g = 2 * log((1 + sum(x^2)) / 2) \n beta = 0.5 \n T = 1";
    let summary = solve(source, Method::Exact, "one distance").summary;
    assert_close(summary.cost.unwrap().estimate, 9.180323449210078, 1e-8);
    assert!(summary.lambda0.is_none());
}

#[test]
fn quadrature_finds_a_deep_reward_far_away() {
    let source = "state x \n g = -90 * exp(-(x - 11)^2 / 2) \n T = 1";
    let density = |x: f64| (90.0 * (-(x - 11.0).powi(2) / 2.0).exp() - x * x / 2.0).exp();
    let integral: f64 = (-4000..4000).map(|node| density(f64::from(node) / 200.0) / 200.0).sum();
    let cost = solve_by(Method::Exact, source).unwrap().summary.cost.unwrap();
    assert_honest(cost, -(integral / std::f64::consts::TAU.sqrt()).ln(), 1e-5);
}

#[test]
fn quadrature_follows_a_jump_and_a_kink() {
    // z = Σx / 2 is a Brownian motion, and exp(−βV) is the mean of exp(−βg) at its end.
    let below = |z: f64| 0.5 * libm::erfc(-z / 2_f64.sqrt());
    let jump = |z: f64, deviation: f64| below(z / deviation) + (-4_f64).exp() * below(-z / deviation);
    let side =
        |z: f64, deviation: f64| (8.0 * deviation * deviation - 4.0 * z).exp() * below(z / deviation - 4.0 * deviation);
    let kink = |z: f64, deviation: f64| side(z, deviation) + side(-z, deviation);
    let cases = [("if z > 0 then 0 else 2", &jump as &dyn Fn(f64, f64) -> f64), ("2 * abs(z)", &kink)];
    for (cost, mean) in cases {
        let source = format!("state x[4] \n let z = sum(x) / 2 \n g = {cost} \n beta = 2 \n T = 1 \n start = -0.4");
        let solution = solve(&source, Method::Exact, "1 direction");
        let value = |z: f64, t: f64| -0.5 * mean(z, ((1.0 - t) / 2.0).sqrt()).ln();
        assert_honest(solution.summary.cost.unwrap(), value(-0.8, 0.0), 5e-3);
        for (z, t) in [(-0.8, 0.0), (-0.2, 0.7), (0.1, 0.98), (0.3, 1.0 - 1e-12)] {
            let truth = (value(z - 1e-6, t) - value(z + 1e-6, t)) / 4e-6;
            assert_close(solution.control(&[z / 2.0; 4], t).unwrap()[2], truth, 1e-2);
        }
    }
}

#[test]
fn a_random_start_averages_the_value() {
    // With no drift and g = −log cosh(a·x), the value is −log cosh(a·x) − |a|² (T − t) / 2.
    let source = "state x[6] \n g = -log(cosh(sum(x) / 2)) \n T = 2 \n start = normal(0.1, 0.4)";
    let weighted = |z: f64| (0.3 + 0.2 * 6_f64.sqrt() * z).cosh().ln() * (-z * z / 2.0).exp();
    let mean: f64 = (-900..900).map(|node| weighted(f64::from(node) / 100.0) / 100.0).sum();
    let cost = solve(source, Method::Exact, "mixture").summary.cost.unwrap();
    assert_honest(cost, -mean / std::f64::consts::TAU.sqrt() - 1.5, 1e-3);
}

#[test]
fn all_methods_agree() {
    let source = "state x \n E = x^2 / 2 - x \n f = x^2 \n g = cos(2 * x) \n beta = 2 \n T = 1.5 \n start = -0.5";
    let exact = solve_by(Method::Exact, source).unwrap();
    for (method, tolerance) in [(Method::Grid, 1e-5), (Method::Neural, 5e-2)] {
        let other = solve_by(method, source).unwrap();
        assert!(other.summary.method == method && other.summary.converged);
        for pick in [|it: &Solution| it.summary.cost, |it: &Solution| it.summary.lambda0] {
            let (truth, found) = (pick(&exact).unwrap(), pick(&other).unwrap());
            assert_honest(found.widened(truth.error), truth.estimate, tolerance);
        }
        for (x, t) in [(-0.3, 0.2), (0.2, 0.9), (0.9, 1.45)] {
            assert_close(other.control(&[x], t).unwrap()[0], exact.control(&[x], t).unwrap()[0], tolerance);
        }
    }
}

#[test]
fn a_tangled_terminal_cost_is_learned_on_the_exact_ground_state() {
    let source = format!("{CHAIN} \n g = sum(cos(x)) / 3 \n T = 2");
    let learned = solve(&source, Method::Neural, "exact ground state");
    let (exact, x) = (solve(CHAIN, Method::Exact, "quadratic"), probe(5, 2));
    assert_eq!(learned.summary.lambda1, exact.summary.lambda1);
    assert_eq!(learned.long_run_control(&x).unwrap(), exact.long_run_control(&x).unwrap());
    let simulated = learned.simulate(&socc::simulate::Options::default()).unwrap().cost.unwrap();
    let predicted = learned.summary.cost.unwrap() + learned.summary.excess_cost;
    assert_honest(predicted.widened(simulated.error), simulated.estimate, 1e-2);
}

#[test]
fn blocks_add_up_whatever_their_methods_and_starts() {
    let rest = "beta = 1.5 \n T = 2";
    let whole = "state x[60] \n state y[2] \n E = sum((x^2 - 1)^2) + y[1] * y[2] / 2 \n f = sum(x) + sum(y^2) + 4 \n \
                 g = pi * (sum(x^2) - 1) \n start = [if i <= 60 then mod(i, 3) - 1 else 1 for i in 1..62]";
    let whole = solve(&format!("{whole} \n {rest}"), Method::Grid, "61 independent blocks of 2 kinds");
    let well = |start: f64| format!("state x \n E = (x^2 - 1)^2 \n f = x \n g = pi * x^2 \n start = {start} \n {rest}");
    let wells = [-1.0, 0.0, 1.0].map(|start| solve(&well(start), Method::Grid, "").summary);
    let pair = format!("state y[2] \n E = y[1] * y[2] / 2 \n f = sum(y^2) \n start = 1 \n {rest}");
    let pair = solve(&pair, Method::Exact, "").summary;

    let cost = wells.iter().fold(pair.cost.unwrap(), |sum, well| sum + well.cost.unwrap().scaled(20.0));
    let found = whole.summary.cost.unwrap().widened(cost.error);
    assert_honest(found, cost.estimate + 8.0 - std::f64::consts::PI, 1e-3);
    let lambda0 = pair.lambda0.unwrap().estimate + 60.0 * wells[0].lambda0.unwrap().estimate + 18.0;
    assert_close(whole.summary.lambda0.unwrap().estimate, lambda0, 1e-8);
    let gap = |it: &socc::solve::Summary| it.lambda1.unwrap().estimate - it.lambda0.unwrap().estimate;
    assert_close(gap(&whole.summary), gap(&wells[0]).min(gap(&pair)), 1e-6);
    assert_solves_its_equation(&whole, 1e-2);
}

#[test]
fn a_method_that_does_not_apply_is_refused() {
    let folder = Folder::new();
    folder.write("well.soc", "state x \n E = x^4").write("chain.soc", CHAIN);
    folder.write("tangle.soc", "state x[5] \n g = sum(cos(x)) * x[1] \n T = 1");
    folder.socc("solve well.soc --method exact").exits(3).says("the drift is not linear");
    folder.socc("solve tangle.soc --method exact").exits(3).says("too many directions");
    folder.socc("solve chain.soc --method grid").exits(3).says("does not apply");
    folder.socc("solve chain.soc --method exact --loss ritz").exits(2).says("neural");
    assert!(!folder.path("well.sol").exists());
}
