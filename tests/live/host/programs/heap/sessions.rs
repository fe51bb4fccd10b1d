// Keeps 10,000 blocks of 1,000 bytes, and frees what it renders.
use std::collections::LinkedList;

#[inline(never)]
fn remember(sessions: &mut LinkedList<[u8; 984]>) {
    sessions.push_back([1; 984]);
}

#[inline(never)]
fn render(count: usize) -> usize {
    (0..count % 100).map(|line| line.to_string()).collect::<Vec<_>>().join("\n").len()
}

fn main() {
    let mut sessions = LinkedList::new();
    let mut rendered = 0;

    for count in 0..10_000 {
        remember(&mut sessions);
        rendered += render(count);
    }
    println!("{} {}", rendered, sessions.len());
    std::mem::forget(sessions);
}
