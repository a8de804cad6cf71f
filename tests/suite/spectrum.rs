//! Levels and eigenfunctions, by closed forms, blocks and grids.

use crate::support::{Folder, assert_close, assert_honest};
use socc::{Batch, Method, Monitor, Options, Spectrum};

fn spectrum(source: &str, count: usize, method: Method) -> Spectrum {
    let options = Options { method, ..Options::default() };
    let found = socc::spectrum(&socc::parse(source, &[]).unwrap(), count, &options, &Monitor::new()).unwrap();
    assert!(found.converged && found.eigenvalues.len() == count);
    found
}

const COUPLED: &str = "state x[2] \n sigma = [[1, 0], [0.4, 0.7]] \n E = x[1]^2 / 2 + x[1] * x[2] / 4 + x[2] / 5 + 0.3 \n \
                       f = sum((x - 0.2)^2) \n beta = 1.5";
const SEPARATE: &str = "state x[2] \n E = x[1]^4 / 4 + x[2]^2 / 2 + 0.3 \n f = x[2]^2 + x[1] / 3 - 1 \n beta = 1.5";

#[test]
fn hermite_levels_agree_with_the_grid() {
    let [exact, grid] = [Method::Exact, Method::Grid].map(|method| spectrum(COUPLED, 5, method));
    for (truth, found) in exact.eigenvalues.iter().zip(&grid.eigenvalues) {
        assert_honest(found.widened(truth.error), truth.estimate, 1e-6);
    }
    let points = Batch::from_points(2, &[[0.1, -0.4], [0.7, 0.5]]);
    let [exact, grid] = [exact, grid].map(|found| (found.eigenfunctions)(&points).unwrap());
    exact.data().iter().zip(grid.data()).for_each(|(a, b)| assert_close(a.abs(), b.abs(), 1e-4));
}

#[test]
fn eigenfunctions_are_orthonormal_for_the_weight() {
    let (side, step) = (101, 0.08);
    let points = Batch::from_fn(2, side * side, |i, p| ([p / side, p % side][i] as f64 - 50.0) * step);
    for source in [COUPLED, SEPARATE] {
        let (problem, found) = (socc::parse(source, &[]).unwrap(), spectrum(source, 4, Method::Auto));
        let values = (found.eigenfunctions)(&points).unwrap();
        let energy = |p| problem.graph.evaluate(problem.energy.unwrap(), &points.point(p));
        let weights: Vec<f64> = (0..points.len()).map(|p| (-3.0 * energy(p)).exp() * step * step).collect();
        for (i, j) in (0..4).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let terms = values.coordinate(i).iter().zip(values.coordinate(j)).zip(&weights);
            // A grid gives NaN where the weight is too small for it to know the function.
            let terms = terms.filter(|((a, b), weight)| !(*a * *b).is_nan() || **weight > 1e-10);
            assert_close(terms.map(|((a, b), weight)| a * b * weight).sum(), f64::from(i == j), 1e-6);
        }
        assert!(values.coordinate(0)[points.len() / 2] > 0.0);
    }
}

#[test]
fn levels_of_blocks_add() {
    // The quartic oscillator's levels, from Hioe and Montroll, beside harmonic ones two apart.
    let (ground, excited) = (1.0603620904841828, 3.7996730298014);
    let found = spectrum("state x[2] \n state y \n f = sum(x^4) / 2 + y^2 / 2 - 5", 5, Method::Auto);
    let heights = [0.0, 2.0, excited - ground, excited - ground, 4.0];
    for (level, height) in found.eigenvalues.iter().zip(heights) {
        assert_close(level.estimate, 2.0 * ground - 9.0 + height, 1e-10);
    }
}

#[test]
fn the_command_prints_levels_multiplicities_and_eigenfunctions() {
    let folder = Folder::new();
    folder.write("ball.soc", "state x[3] \n f = sum(x^2) / 2 \n g = x[1] \n T = 1").write("at.csv", "0,0,0\n1,0,0\n");
    let found = folder.socc("spectrum ball.soc -k 10 --json").exits(0).json();
    assert_eq!(found["multiplicities"], serde_json::json!([1, 3, 3, 3, 6, 6, 6, 6, 6, 6]));
    assert_close(found["eigenvalues"][9]["estimate"].as_f64().unwrap(), 7.0, 1e-14);
    let rows = folder.socc("spectrum ball.soc -k 1 --at at.csv").exits(0).rows();
    assert_close(rows[1][0], std::f64::consts::PI.powf(-0.75) * (-0.5_f64).exp(), 1e-14);
    folder.socc("spectrum ball.soc -k 0").exits(2).says("number of levels");
}

#[test]
fn problems_with_no_list_of_levels_are_refused() {
    let folder = Folder::new();
    folder.write("turning.soc", "state x[2] \n drift = [x[2] - x[1], -x[1] - x[2]]");
    folder.write("flat.soc", "state x[2] \n f = x[1]^2 \n T = 1").write("well.soc", "state x \n f = x^4");
    folder.socc("spectrum turning.soc").exits(3).says("complex");
    folder.socc("spectrum flat.soc").exits(3).says("confine");
    folder.socc("spectrum well.soc --method exact").exits(3).says("not quadratic");
}
