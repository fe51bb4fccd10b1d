mod store {
    #[inline(never)]
    pub fn grow(size: usize) -> Vec<u8> {
        vec![1; size]
    }
}

fn main() {
    let block = store::grow(8 << 20);

    println!("{:p}", block.as_ptr());
}
