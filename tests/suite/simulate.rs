//! Simulation against closed forms. The policies are written by hand, so no solver's error enters.

use crate::kinds::{program, solution};
use crate::support::{Folder, assert_close, assert_honest};
use socc::simulate::{Control, Options, Scheme, Simulation};
use socc::{Estimate, Solution};

/// f = x²/2 with β = 2, T = 1.5, from 1. Then u = −tanh(T − t) x, and in the long run u = −x.
fn regulator() -> Solution {
    let value = program(1, "tanh(1.5 - t) * x[1]^2 / 2 + log(cosh(1.5 - t)) / 4");
    solution("state x\nf = x^2 / 2\nbeta = 2\nT = 1.5\nstart = 1", Some(value), Some(program(1, "x[1]^2 / 2")))
}

fn least_cost(start: f64) -> f64 {
    1.5_f64.tanh() * start * start / 2.0 + 1.5_f64.cosh().ln() / 4.0
}

fn free(source: &str, options: Options) -> Result<Simulation, socc::Error> {
    solution(source, None, None).simulate(&Options { control: Control::None, ..options })
}

#[test]
fn the_value_function_cuts_the_variance() {
    let found = regulator().simulate(&Options::default()).unwrap();
    assert_honest(found.cost.unwrap(), least_cost(1.0), 1e-3);
    assert_honest(found.log_expectation.unwrap(), -2.0 * least_cost(1.0), 1e-3);
    assert!(found.effective_paths.unwrap() > 4000.0 && found.gain.unwrap() > 100.0);
}

#[test]
fn errors_are_honest_over_many_seeds_with_a_coarse_step() {
    let run = |seed| regulator().simulate(&Options { seed, paths: 500, dt: Some(0.05), ..Options::default() }).unwrap();
    let score =
        |found: Option<Estimate>, truth: f64| ((found.unwrap().estimate - truth) / found.unwrap().error).powi(2);
    let runs: Vec<_> = (0..60).map(run).collect();
    let of_cost = runs.iter().map(|found| score(found.cost, least_cost(1.0))).sum::<f64>() / 60.0;
    let of_log = runs.iter().map(|found| score(found.log_expectation, -2.0 * least_cost(1.0))).sum::<f64>() / 60.0;
    assert!((0.3..1.6).contains(&of_cost) && (0.3..1.6).contains(&of_log), "{of_cost} and {of_log}");
}

#[test]
fn the_euler_chain_has_its_own_cost_also_when_the_step_does_not_divide_the_horizon() {
    let (mut square, mut cost) = (1.0, 0.0);
    for (time, step) in [(0.0, 0.4), (0.4, 0.4), (0.8, 0.4), (1.2, 0.3)] {
        let gain = f64::tanh(1.5 - time);
        cost += (1.0 + gain * gain) * square / 2.0 * step;
        square = (1.0 - gain * step).powi(2) * square + step / 2.0;
    }
    let options = Options { scheme: Scheme::Euler, dt: Some(0.4), paths: 100_000, ..Options::default() };
    let found = regulator().simulate(&options).unwrap();
    assert_eq!(found.steps, 4);
    assert_honest(found.cost.unwrap(), cost, 1e-3);
    assert!(cost - least_cost(1.0) > 0.05);
}

#[test]
fn other_controls_cost_more_and_estimate_the_same_expectation() {
    let long_run = 1.5 / 4.0 + 0.75 * (1.0 - f64::exp(-3.0)) / 2.0;
    for (control, cost) in [(Control::None, 0.75 + 2.25 / 8.0), (Control::LongRun, long_run)] {
        let found = regulator().simulate(&Options { control, paths: 20_000, ..Options::default() }).unwrap();
        assert_honest(found.cost.unwrap(), cost, 0.01);
        assert_honest(found.log_expectation.unwrap(), -2.0 * least_cost(1.0), 0.02);
    }
}

#[test]
fn another_start_has_its_own_cost() {
    let found = regulator().simulate(&Options { start: Some(vec![-3.0]), ..Options::default() }).unwrap();
    assert_honest(found.cost.unwrap(), least_cost(3.0), 2e-3);
}

#[test]
fn a_stiff_drift_is_followed_with_any_step() {
    let source = "state x\nE = 250 * x^2\nf = 1000 * x^2\nbeta = 0.5\nT = 0.5\nstart = 1";
    let truth = 1.0 + (1.0 - 0.002);
    assert_honest(free(source, Options { paths: 1000, ..Options::default() }).unwrap().cost.unwrap(), truth, 0.02);
    let coarse = free(source, Options { paths: 1000, dt: Some(0.05), ..Options::default() }).unwrap();
    assert_honest(coarse.cost.unwrap(), truth, 0.1);
}

#[test]
fn paths_keep_clear_of_poles() {
    // A Bessel process: the mean of x² grows at 2 · 0.8 + 1/β.
    let bessel = "state x\nE = -0.8 * log(x)\ng = x^2\nbeta = 1.5\nT = 1\nstart = 0.05";
    let found = free(bessel, Options { paths: 20_000, ..Options::default() }).unwrap();
    assert_honest(found.cost.unwrap(), 0.0025 + 1.6 + 1.0 / 1.5, 0.02);
    // By the virial theorem x E′ has the mean 1/(2β).
    let wall = "state x\nE = x^-12 + x^2\nf = 2 * x^2 - 12 * x^-12\nbeta = 0.5\nstart = 1.2";
    let found = free(wall, Options { paths: 1000, duration: Some(8.0), ..Options::default() }).unwrap();
    assert_honest(found.cost_rate.unwrap(), 1.0, 0.05);
}

#[test]
fn a_noise_matrix_a_rotating_drift_and_a_random_start() {
    // f is built so that V = |x|²/2 + 0.7 (T − t).
    let source = "state x[2]\nsigma = [[1, 0], [0.5, 2]]\ndrift = [x[2], -x[1]]\nbeta = 1.5\nT = 2\ng = sum(x^2) / 2
        f = ((x[1] + x[2] / 2)^2 + 4 * x[2]^2) / 2 - 5.25 / 3 + 0.7\nstart = normal([1, -1], 0.3)";
    let mut planted = solution(source, Some(program(2, "(x[1]^2 + (x[1] / 2 + 2 * x[2])^2) / 2")), None);
    let inverse = socc::policy::Matrix::from_rows(2, &planted.problem.sigma.as_ref().unwrap().inverse.0);
    planted.policy = planted.policy.unwhitened(inverse);
    let found = planted.simulate(&Options { keep: 1, ..Options::default() }).unwrap();
    assert_honest(found.cost.unwrap(), 1.09 + 1.4, 0.02);
    let widening: f64 = 1.0 + 1.5 * 0.09;
    assert_honest(found.log_expectation.unwrap(), -1.5 * 1.4 - widening.ln() - 1.5 / widening, 0.02);
    let (x, u) = (found.kept.state(0, 7), found.kept.control(0, 7));
    assert_close(u[0], -x[0] - x[1] / 2.0, 1e-12);
}

#[test]
fn an_endless_problem_on_a_circle_has_a_cost_rate() {
    // f is built so that V₀ = cos(a), at the rate 0.3.
    let source = "state a period 2 * pi\ndrift = 1\nbeta = 2\nf = sin(a)^2 / 2 + sin(a) + cos(a) / 4 + 0.3";
    let planted = solution(source, None, Some(program(1, "cos(x[1])")));
    let found = planted.simulate(&Options { paths: 256, ..Options::default() }).unwrap();
    assert!(found.cost.is_none() && found.log_expectation.is_none());
    assert_honest(found.cost_rate.unwrap(), 0.3, 2e-3);
}

#[test]
fn the_distance_between_two_controls_over_time() {
    let (solution, zero) = (regulator(), program(1, "0"));
    let options = Options { control: Control::LongRun, against: Some(&zero), frames: 10, ..Options::default() };
    let distance = solution.simulate(&options).unwrap().distance.unwrap();
    assert_honest(distance.squared, 1.5 / 4.0 + 0.75 * (1.0 - f64::exp(-3.0)) / 2.0, 0.01);
    assert_close(distance.relative.unwrap(), 1.0, 0.02);
    assert_eq!(distance.times.len(), 11);
    assert_close(distance.times[4], 0.6, 1e-12);
    assert_honest(distance.over_time[4], 0.25 + 0.75 * f64::exp(-1.2), 0.02);
}

#[test]
fn weighted_paths_give_means_of_the_free_process() {
    let paths = regulator().simulate(&Options { keep: 4096, frames: 2, ..Options::default() }).unwrap().kept;
    let weighted: Vec<_> =
        (0..paths.len()).map(|path| paths.log_weight(path, 1).exp() * paths.state(path, 1)[0]).collect();
    assert_honest(Estimate::mean_of(&weighted), 1.0, 0.1);
}

#[test]
fn threads_do_not_change_a_bit() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let found =
            pool.install(|| regulator().simulate(&Options { paths: 3001, keep: 300, ..Options::default() })).unwrap();
        (serde_json::to_string(&found).unwrap(), found.kept.data().to_vec())
    };
    assert!(on(1) == on(5));
}

#[test]
fn a_path_that_cannot_go_on_is_an_error_with_its_cause() {
    let failure = |source, options| free(source, options).unwrap_err().to_string();
    assert!(failure("state x\ndrift = x^3\nT = 5\nstart = 1", Options::default()).contains("cannot be followed"));
    assert!(
        failure("state x\nf = sqrt(x)\nT = 5\nstart = 1", Options::default()).contains("f on a path is not finite")
    );
    let euler = Options { scheme: Scheme::Euler, dt: Some(0.5), ..Options::default() };
    assert!(failure("state x\nE = x^4\nT = 9\nstart = 2", euler).contains("smaller --dt"));
}

#[test]
fn weights_that_a_few_paths_carry_are_not_trusted() {
    let found = free("state x[30]\ng = sum(x^2)\nbeta = 3\nT = 9", Options::default()).unwrap();
    assert!(found.notes[0].contains("A few paths"));
    assert_honest(found.log_expectation.unwrap(), -15.0 * 19.0_f64.ln(), f64::INFINITY);
}

#[test]
fn paths_that_miss_a_rare_event_are_found_out() {
    // The event x > 6 has the probability 9.866e-10, and outweighs all the rest.
    let mut solved = solution("state x\ng = if x > 6 then 0 else 40\nT = 1", None, None);
    solved.summary.cost = Some(Estimate::new(-f64::ln(9.866e-10), 1e-4));
    let options = Options { control: Control::None, ..Options::default() };
    assert!(solved.simulate(&options).unwrap().notes[0].contains("missed the rare ones"));
    let mut solved = regulator();
    solved.summary.cost = Some(Estimate::new(least_cost(1.0), 0.0));
    assert!(solved.simulate(&options).unwrap().notes.is_empty());
}

#[test]
fn the_command_saves_paths_and_refuses_what_makes_no_sense() {
    let folder = Folder::new();
    regulator().save(folder.path("a.sol")).unwrap();
    let found = folder.socc("simulate a.sol --paths 70 --start -2 --save p.csv --frames 4 --json").exits(0).json();
    assert_close(found["cost"]["estimate"].as_f64().unwrap(), least_cost(2.0), 0.02);
    let text = std::fs::read_to_string(folder.path("p.csv")).unwrap();
    assert!(text.starts_with("path,t,x,u1,log_weight\n1,0,-2,1.81") && text.lines().count() == 1 + 70 * 5);
    folder.socc("simulate a.sol --paths 70 --save p.npy --keep 3 --frames 4").exits(0);
    let bytes = std::fs::read(folder.path("p.npy")).unwrap();
    assert_eq!(npyz::NpyFile::new(&bytes[..]).unwrap().shape(), [3, 5, 4]);
    for (flags, cause) in [
        ("--scheme euler", "needs its step"),
        ("--paths 1", "number of paths"),
        ("--dt 1e-15", "limit"),
        ("--dt -1", "above 0"),
        ("--start 1,2", "2 numbers"),
        ("--time 3", "endless"),
        ("--save a.sol", ".npy or .csv"),
        ("--save p.npy --paths 100000000", "--keep"),
    ] {
        folder.socc(&format!("simulate a.sol {flags}")).exits(2).says(cause);
    }
}

#[test]
fn the_noise_is_normal_and_its_coordinates_are_independent() {
    let one_step = Options { scheme: Scheme::Euler, dt: Some(1.0), paths: 400_000, ..Options::default() };
    for (formula, mean) in [
        ("sum(x^3)", 0.0),
        ("mean(x^4)", 3.0),
        ("cos(sum(x))", f64::exp(-1.5)),
        ("prod(x^2)", 1.0),
        ("mean(if x > 3.5 then 1 else 0)", 2.32629e-4),
    ] {
        let found = free(&format!("state x[3]\nT = 1\ng = {formula}"), one_step.clone()).unwrap();
        assert_honest(found.cost.unwrap(), mean, 0.02);
    }
}
