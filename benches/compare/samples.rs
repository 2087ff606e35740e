//! Timing contenders in turn.

use std::{
    fmt,
    time::{Duration, Instant},
};

/// Sorted, and never empty.
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn new(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times)
    }

    /// In seconds.
    fn quantile(&self, share: f64) -> f64 {
        let position = share * (self.0.len() - 1) as f64;
        let [below, above] = [position.floor(), position.ceil()].map(|index| self.0[index as usize].as_secs_f64());
        below + (above - below) * position.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn slowest(&self) -> f64 {
        self.quantile(1.0)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = usize::from(self.median() < 0.1);
        let [low, median, high] = [0.25, 0.5, 0.75].map(|share| self.quantile(share) * 1000.0);
        write!(out, "{median:.digits$} ms ({low:.digits$}–{high:.digits$})")
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}

/// Runs each contender once a round, in rotating order. A contender gets the round's number and times itself.
/// Round 0 warms up, and is not counted.
pub fn interleave<const N: usize>(rounds: usize, contenders: [&dyn Fn(usize) -> Duration; N]) -> [Samples; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for index in (0..N).map(|turn| (round + turn) % N) {
            let time = contenders[index](round);
            if round > 0 {
                times[index].push(time);
            }
        }
    }
    times.map(Samples::new)
}
