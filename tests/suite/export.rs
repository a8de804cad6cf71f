//! Both exports are really run, for every kind of solution, and held to `eval`.

use crate::kinds::{self, samples};
use crate::support::{Folder, assert_close, repository};
use serde_json::json;
use socc::{Evaluation, Solution, Time};

const POINTS: usize = 120;
const SHARED_TIME: f64 = 0.9;
const STRICT_C: &str = "-std=c99 -O1 -Wall -Wextra -Wpedantic -Wshadow -Wmissing-prototypes -Werror";

/// Reads t and x until the input ends, and prints what `socc eval` would, and then the long-run results.
const C_DRIVER: &str = r#"
#include "control.c"
#include <stdio.h>
int main(void) {
    double t, x[200], u[200];
    puts("header");
    while (scanf("%lf", &t) == 1) {
        for (int i = 0; i < own_dim; i++) if (scanf("%lf", x + i) != 1) return 1;
        own_control(x, t, u);
        printf("%.17g", own_value(x, t));
        for (int i = 0; i < own_dim; i++) printf(",%.17g", u[i]);
        printf(",%d", own_extrapolated(x, t));
#if LONG_RUN
        own_long_run_control(x, u);
        printf(",%.17g", own_long_run_value(x));
        for (int i = 0; i < own_dim; i++) printf(",%.17g", u[i]);
#endif
        puts("");
    }
    return 0;
}
"#;

fn row(found: &Evaluation, point: usize) -> Vec<f64> {
    [vec![found.value[point]], found.control.point(point), vec![u8::from(found.extrapolated[point]).into()]].concat()
}

/// A solution whose every text tries to end a comment or a string.
fn hostile() -> Solution {
    let tricks = "# \"\"\" ''' */ /* ??/\n# \\\n# \u{2028} \u{c} \u{202e} \0 coding: utf-7 \\ \n";
    let mut solution = kinds::solution("state x\nT = 2", Some(kinds::program(1, "t * x[1]^2")), None);
    let (origin, code) = (&mut solution.problem.origin, "\rraise SystemExit(7)\n#error broke out\n");
    origin.sources[0].text = format!("{tricks}{code}{tricks}").into();
    origin.sources[0].name = format!("{code}\\");
    origin.overrides.push((code.into(), "??/".into()));
    solution.problem.names[0] = format!("{code}\\");
    solution
}

fn export(folder: &Folder, solution: &Solution, flags: &str) {
    solution.save(folder.path("a.sol")).unwrap();
    folder.socc(&format!("export a.sol {flags}")).exits(0);
}

#[test]
fn c_compiles_without_a_warning_and_agrees_with_eval() {
    let folder = Folder::new();
    for (name, solution) in kinds::all().chain([&("hostile", hostile())]) {
        let (times, points) = samples(solution.problem.dim(), POINTS);
        let words = (0..POINTS).flat_map(|point| [vec![times[point]], points.point(point)].concat());
        folder
            .write("points", words.map(|number| format!("{number:e} ")).collect::<String>())
            .write("main.c", C_DRIVER);
        export(&folder, solution, "--to c --prefix own -o control.c");
        let (timed, long_run) =
            (solution.eval(Time::Each(&times), &points).unwrap(), solution.eval_long_run(&points).ok());
        let script =
            format!("cc {STRICT_C} -DLONG_RUN={} main.c -lm && ./a.out < points", u8::from(long_run.is_some()));
        let rows = folder.run("sh", &["-c", &script]).exits(0).rows();
        assert_eq!(rows.len(), POINTS, "{name}");
        for (point, found) in rows.iter().enumerate() {
            let truth = row(&timed, point).into_iter().chain(long_run.iter().flat_map(|found| row(found, point)));
            found.iter().zip(truth).for_each(|(&found, truth)| assert_close(found, truth, 1e-10));
        }
    }
}

fn run_in_python(interpreter: &str, library: &str) {
    let (folder, mut cases) = (Folder::new(), Vec::new());
    for (name, solution) in kinds::all().chain([&("hostile", hostile())]) {
        export(&folder, solution, &format!("--to python -o exported_{name}.py"));
        let (times, points) = samples(solution.problem.dim(), POINTS);
        let rows = |found: Evaluation| (0..POINTS).map(|point| row(&found, point)).collect::<Vec<_>>();
        cases.push(json!({
            "module": format!("exported_{name}"),
            "x": (0..POINTS).map(|point| points.point(point)).collect::<Vec<_>>(),
            "timed": [
                {"t": times, "rows": rows(solution.eval(Time::Each(&times), &points).unwrap())},
                {"t": SHARED_TIME, "rows": rows(solution.eval(Time::Shared(SHARED_TIME), &points).unwrap())},
            ],
            "long_run": solution.eval_long_run(&points).ok().map(rows),
            "has_sigma": solution.problem.sigma.is_some(),
        }));
    }
    folder.write("cases.json", json!(cases).to_string());
    let run = folder.run(interpreter, &[repository("tests/exported.py").to_str().unwrap(), library]).exits(0);
    assert_eq!(run.stdout.trim(), format!("{} modules agree", cases.len()));
}

#[test]
#[ignore = "needs NumPy"]
fn python_agrees_with_eval() {
    run_in_python("python3", "numpy");
}

#[test]
#[ignore = "needs PyTorch, in python3 or in the interpreter that SOCC_TORCH_PYTHON names"]
fn python_takes_tensors_and_autograd_goes_through() {
    run_in_python(&std::env::var("SOCC_TORCH_PYTHON").unwrap_or("python3".into()), "torch");
}

#[test]
fn an_export_replaces_only_an_export() {
    let folder = Folder::new();
    export(&folder, &hostile(), "--to python -o a.py");
    let saved = std::fs::read_to_string(folder.path("a.py")).unwrap();
    assert_eq!(folder.socc("export a.sol --to python").exits(0).stdout, saved);
    folder.socc("export a.sol --to python -o a.py").exits(0);
    folder.write("mine.py", "print(1)").socc("export a.sol --to python -o mine.py").exits(1).says("not an export");
    folder.socc("export a.sol --to c -o a.sol").exits(1).says("not an export");
    folder.socc("export a.sol --to c --prefix a;b").exits(2);
}
