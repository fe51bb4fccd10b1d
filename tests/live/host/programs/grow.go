package main

var kept [][]byte

//go:noinline
func grow() {
	block := make([]byte, 16<<20)
	for i := 0; i < len(block); i += 4096 {
		block[i] = 1
	}
	kept = append(kept, block)
}

//go:noinline
func worker(done chan bool) {
	grow()
	done <- true
}

func main() {
	done := make(chan bool)
	grow()
	go worker(done)
	<-done
}
