//! Progress bars on standard error, drawn only on a terminal, and Ctrl-C.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use socc::solve::{Monitor, Progress};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const STEPS: u64 = 1000;
/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Disappears when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(stage: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} [{bar:24}] {wide_msg}");
        let bar = ProgressBar::new(STEPS).with_style(style.expect("the template is valid").progress_chars("=> "));
        let bar = bar.with_message(stage.to_owned()).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    /// `share` runs from 0 to 1.
    pub fn set(&self, share: f64) {
        self.0.set_position((share * STEPS as f64) as u64);
    }

    /// A monitor that fills the bar as the error falls to `tolerance`, or as the time runs out.
    /// The first Ctrl-C stops the solve with its best result so far, and a second ends the program.
    pub fn monitor(&self, tolerance: f64, max_time: Option<f64>) -> Monitor {
        let interrupted = Arc::new(AtomicBool::new(false));
        let (flag, bar) = (interrupted.clone(), self.0.clone());
        let on_interrupt = move || {
            if flag.swap(true, Ordering::Relaxed) {
                bar.finish_and_clear();
                std::process::exit(INTERRUPTED);
            }
            bar.println("Stopping with the best result so far. Press Ctrl-C again to quit without it.");
        };
        // Without a handler Ctrl-C merely ends the program, which is no reason to refuse the solve.
        ctrlc::set_handler(on_interrupt).ok();
        let bar = self.0.clone();
        let show = move |Progress { stage, seconds, error }: &Progress| {
            let by_error = error.map_or(0.0, |error| error.ln() / tolerance.min(0.5).ln());
            let by_time = max_time.map_or(0.0, |limit| seconds / limit);
            bar.set_position((by_error.max(by_time).clamp(0.0, 1.0) * STEPS as f64) as u64);
            bar.set_message(error.map_or(stage.clone(), |error| format!("{stage}: error {error:.1e}")));
        };
        Monitor::new().with_max_time(max_time).with_interrupt(interrupted).with_callback(show)
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
