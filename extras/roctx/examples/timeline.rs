//! Three named steps. Run it under `rocprof --roctx-trace` to see them.

use std::{thread, time::Duration};

fn main() {
    let _all = roctx::range("all steps");
    for step in 1..=3 {
        let _step = roctx::range(&format!("step {step}"));
        thread::sleep(Duration::from_millis(5));
        roctx::mark("step done");
    }
    println!("roctx is available: {}", roctx::is_available());
}
