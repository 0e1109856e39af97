use sightline::autopilot::BootClock;
use sightline::time::Stamp;

const MIN_LATENCY_S: f64 = 0.002;

/// The errors of the stamps of 40 Hz messages from `start_s` on, which arrive with up to 30 ms of jitter.
fn measure_errors_s(clock: &mut BootClock, start_s: f64, first_boot_time_s: f64, drift: f64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let measure_error_s = |index| {
        let elapsed_s = f64::from(index) / 40.0;
        let boot_time = Stamp::from_seconds(first_boot_time_s + elapsed_s * (1.0 + drift));
        let receive_time = Stamp::from_seconds(start_s + elapsed_s + MIN_LATENCY_S + 0.03 * random.f64());
        clock.convert_stamp(boot_time, receive_time).to_seconds() - start_s - elapsed_s - MIN_LATENCY_S
    };
    (0..40_000).map(measure_error_s).collect()
}

#[test]
fn stamps_are_free_of_jitter_despite_drift_reboot_and_pause() {
    let mut clock = BootClock::default();
    // A first connection, a reboot, and a clock that paused for 1000 s.
    for (start_s, first_boot_time_s, drift) in [(0.0, 500.0, 1e-4), (1001.0, 0.0, -1e-4), (3001.0, 1001.0, 0.0)] {
        let errors_s = measure_errors_s(&mut clock, start_s, first_boot_time_s, drift);
        let max_error_s = errors_s[400..].iter().fold(0.0, |max, error| error.abs().max(max));
        assert!(max_error_s < 0.004, "{max_error_s} s after {start_s} s");
    }
}
