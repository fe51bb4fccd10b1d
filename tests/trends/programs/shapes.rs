use std::time::{Duration, Instant};

type Blocks = Vec<Vec<u8>>;

fn keep_event(events: &mut Blocks) {
    for _ in 0..50 {
        events.push(vec![1; 1000]);
    }
}

/// Gathers 12 MiB in three seconds, and drops it.
fn gather(batch: &mut Vec<u8>, tick: u32) {
    if tick % 60 == 0 {
        *batch = Vec::with_capacity(64 << 20);
    }
    batch.resize(batch.len() + (12 << 20) / 60, 1);
}

/// Loads for six seconds, ever more slowly.
fn load(index: &mut Blocks, tick: u32) {
    for _ in tick..120 {
        index.push(vec![1; 4000]);
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let (mut blocks, mut batch, start) = (Vec::new(), Vec::new(), Instant::now());
    for tick in 0..20 * arguments[2].parse::<u32>().unwrap() {
        match arguments[1].as_str() {
            "leak" => keep_event(&mut blocks),
            "under_teeth" => {
                gather(&mut batch, tick);
                keep_event(&mut blocks)
            }
            "start_up" => load(&mut blocks, tick),
            mode => panic!("no mode {}", mode),
        }
        std::thread::sleep((Duration::from_millis(50) * (tick + 1)).saturating_sub(start.elapsed()));
    }
}
