//! Runs contenders in turns and compares them round by round.

use std::{
    env, fs,
    time::{Duration, Instant},
};

use crate::{
    plot,
    row::{Row, Spread},
};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Does a batch of the job and says how long the part that counts took.
pub(crate) type Contender<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// How long `repeats` calls of `job` take.
#[inline(always)]
pub(crate) fn time(repeats: usize, mut job: impl FnMut() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    (0..repeats).try_for_each(|_| job())?;
    Ok(start.elapsed())
}

#[derive(Default)]
pub(crate) struct Bench {
    pub(crate) counts_instructions: bool,
    filter: String,
    quick: bool,
    svg: Option<String>,
    device: String,
    rows: Vec<Row>,
}

impl Bench {
    pub(crate) fn from_arguments() -> Result<Self> {
        let (mut bench, mut arguments) = (Self::default(), env::args().skip(1));
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                // cargo adds it.
                "--bench" => {}
                "--instructions" => bench.counts_instructions = true,
                "--quick" => bench.quick = true,
                "--svg" => bench.svg = Some(arguments.next().ok_or("--svg needs a file")?),
                flag if flag.starts_with('-') => Err(format!(
                    "unknown option {flag}; give [FILTER] [--quick] [--svg FILE] [--instructions]"
                ))?,
                _ => bench.filter = argument,
            }
        }
        Ok(bench)
    }

    pub(crate) fn start(&mut self, device: &str) {
        self.device = device.to_owned();
        println!(
            "{device}. Medians, with the quartiles in brackets; ratios are taken within each round."
        );
        if device.contains("Software GPU") {
            println!(
                "Timings on the software GPU say nothing about a card, so this is a quick run."
            );
            self.quick = true;
        }
        println!("\n| job | raw, µs | ours / raw | cudarc / raw |\n|---|---|---|---|");
    }

    /// `full` for a measurement, and `quick` for a run that only shows that everything works.
    pub(crate) fn size(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }

    pub(crate) fn wants(&self, job: &str) -> bool {
        self.filter.split('|').any(|part| job.contains(part))
    }

    /// Prints one row. Each contender does the job `repeats` times in a call.
    pub(crate) fn compare<'a>(
        &mut self,
        job: &str,
        repeats: usize,
        raw: Contender<'a>,
        ours: Contender<'a>,
        cudarc: Option<Contender<'a>>,
    ) -> Result<()> {
        if !self.wants(job) {
            return Ok(());
        }
        let mut contenders: Vec<_> = [raw, ours].into_iter().chain(cudarc).collect();
        let (count, least_rounds) = (contenders.len(), self.size(30, 3));
        let budget = Duration::from_millis(self.size(2000, 0) as u64);
        contenders
            .iter_mut()
            .try_for_each(|warm_up| warm_up().map(drop))?;

        let (mut rounds, start) = (Vec::new(), Instant::now());
        while rounds.len() < least_rounds || start.elapsed() < budget {
            let mut seconds = vec![0.0; count];
            // Every order comes up, so that none always follows the same rival.
            let (first, backwards) = (rounds.len() % count, rounds.len() / count % 2 == 1);
            for turn in 0..count {
                let index = (first + if backwards { count - turn } else { turn }) % count;
                seconds[index] = contenders[index]()?.as_secs_f64();
            }
            rounds.push(seconds);
        }

        let ratio =
            |index: usize| Spread::of(rounds.iter().map(|seconds| seconds[index] / seconds[0]));
        let raw = Spread::of(
            rounds
                .iter()
                .map(|seconds| seconds[0] * 1e6 / repeats as f64),
        );
        let row = Row {
            job: job.to_owned(),
            ours: ratio(1),
            cudarc: (count > 2).then(|| ratio(2)),
        };
        let cudarc = row
            .cudarc
            .map(|ratio| ratio.to_string())
            .unwrap_or_default();
        println!("| {job} | {:.2} | {} | {cudarc} |", raw.median, row.ours);
        self.rows.push(row);
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        if self.rows.is_empty() {
            Err(format!("no job has {:?} in its name", self.filter))?;
        }
        if let Some(file) = &self.svg {
            fs::write(file, plot::svg(&self.device, &self.rows))?;
        }
        Ok(())
    }
}
