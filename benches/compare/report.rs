//! The table.

use crate::{samples::Samples, support::Process};

#[derive(Default)]
pub struct Line {
    pub work: String,
    pub ours: String,
    pub peers: Vec<String>,
    pub ratio: String,
    pub goals: Vec<(String, bool)>,
    pub memory: String,
    pub reads: String,
}

impl Line {
    pub fn new(work: impl Into<String>, ours: impl ToString) -> Self {
        Self { work: work.into(), ours: ours.to_string(), ..Self::default() }
    }

    pub fn peer(mut self, name: &str, figure: impl ToString) -> Self {
        self.peers.push(format!("{name}: {}", figure.to_string()));
        self
    }

    pub fn goal(mut self, goal: impl Into<String>, met: bool) -> Self {
        self.goals.push((goal.into(), met));
        self
    }

    /// The goal of taking at most `factor` times as long as a peer.
    pub fn within(mut self, factor: f64, ours: &Samples, name: &str, peer: &Samples) -> Self {
        let ratio = ours.median() / peer.median();
        self.ratio = format!("{ratio:.2}× {name}");
        self.peer(name, peer).goal(format!("at most {factor}×"), ratio <= factor)
    }

    pub fn faster(mut self, factor: f64, ours: &Samples, stock: &Samples) -> Self {
        let ratio = stock.median() / ours.median();
        self.ratio = format!("{ratio:.1}× faster");
        self.peer("stock", stock).goal(format!("at least {factor}×"), ratio >= factor)
    }

    /// The goal of reading each Secret at most once in a render. Renders that overlap may share a read.
    pub fn reads(mut self, reads: usize, renders: usize, secrets: usize) -> Self {
        self.reads = ((reads * 100 / renders) as f64 / 100.0).to_string();
        self.goal(format!("reads: {secrets} at most"), reads <= renders * secrets)
    }

    pub fn memory(mut self, ours: &Process, stock: Option<&Process>) -> Self {
        let stock = stock.map(|stock| format!(" (stock: {:.0})", peak_mib(stock)));
        self.memory = format!("{:.1} MiB{}", peak_mib(ours), stock.unwrap_or_default());
        self
    }
}

pub fn mib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

pub fn peak_mib(process: &Process) -> f64 {
    process.memory_kib("VmHWM") as f64 / 1024.0
}

pub fn resident_mib(process: &Process) -> f64 {
    process.memory_kib("VmRSS") as f64 / 1024.0
}

pub fn print_head() {
    println!("| Row | Work | avp | Beside it | Ratio | Goal | Met | Peak memory | Secret reads a render |");
    println!("|---|---|---|---|---|---|---|---|---|");
}

pub fn print_row(row: &str, lines: &[Line]) {
    for Line { work, ours, peers, ratio, goals, memory, reads } in lines {
        let goal = Vec::from_iter(goals.iter().map(|(goal, _)| goal.as_str())).join("; ");
        let met = Vec::from_iter(goals.iter().map(|(_, met)| if *met { "yes" } else { "**no**" })).join("; ");
        let peers = peers.join("; ");
        println!("| `{row}` | {work} | {ours} | {peers} | {ratio} | {goal} | {met} | {memory} | {reads} |");
    }
}

pub fn print_foot() {
    println!("\nTimes are medians, with the quartiles in brackets.");
    println!("Memory is the resident size of the server's own process, without the helm or shell that it starts.");
}
