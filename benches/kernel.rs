//! The side of socc in `kernel.py`: times the way from a file to a compiled potential, and that kernel on some points.
//!
//! Takes a problem file and a table of points, and prints JSON with the seconds and the values.

use socc::diagnostic::Error;
use socc::kernel::Kernel;
use socc::{model, table};
use std::path::PathBuf;
use std::time::Instant;

/// The shortest time of the calls that fit in a third of a second.
fn fastest(mut call: impl FnMut()) -> f64 {
    let (begun, mut best) = (Instant::now(), f64::INFINITY);
    while begun.elapsed().as_secs_f64() < 0.33 {
        let start = Instant::now();
        call();
        best = best.min(start.elapsed().as_secs_f64());
    }
    best
}

fn main() -> Result<(), Error> {
    let paths: Vec<PathBuf> = std::env::args().skip(1).filter(|word| word != "--bench").map(PathBuf::from).collect();
    let [file, points] = &paths[..] else {
        return Err(Error::usage("run this through `benches/run kernel`"));
    };
    let start = Instant::now();
    let mut problem = model::load(file, &[])?;
    let potential = problem.effective_potential().ok_or_else(|| Error::usage("the problem must give E"))?;
    let kernel = Kernel::compile(&problem.graph, &[potential], problem.dim())?;
    let ready = start.elapsed().as_secs_f64();

    let points = table::points(points, &problem.names)?;
    let mut values = kernel.eval(&points);
    let call = fastest(|| kernel.eval_over(&points, &mut values));
    println!("{}", serde_json::json!({"ready": ready, "call": call, "values": values.data()[..points.len().min(256)]}));
    Ok(())
}
