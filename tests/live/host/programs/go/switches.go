// Grows memory behind each of the Go runtime's switches of stacks. switches.c is its other half.
package main

// void fill_in_c(void);
// void hold_in_c(void);
// void call_back(int depth);
// void call_from_thread(void);
import "C"

import (
	"os"
	"sync"
	"time"
)

var table [4 << 20]byte

//go:noinline
func fillTable() {
	for i := 0; i < len(table); i += 4096 {
		table[i] = 1
	}
}

// These two differ only in their names, and reach C at the same place of the system stack.
//
//go:noinline
func loadFirst() { C.fill_in_c() }

//go:noinline
func loadSecond() { C.fill_in_c() }

//go:noinline
func holdBlocks() { C.hold_in_c() }

//go:noinline
func viaCallback() { C.call_back(2) }

//export calledBack
func calledBack(depth C.int) {
	switch depth {
	case 0:
		fillTable()
		C.fill_in_c()
	case -1:
		C.fill_in_c()
	default:
		C.call_back(depth - 1)
	}
}

//go:noinline
func leakGoroutines() {
	never := make(chan bool)
	for i := 0; i < 20000; i++ {
		go func() { <-never }()
	}
}

//go:noinline
func recurse(depth int) byte {
	var frame [8000]byte
	frame[depth] = 1
	if depth > 0 {
		return recurse(depth-1) + frame[depth/2]
	}
	return frame[1]
}

//go:noinline
func growStacks() {
	var group sync.WaitGroup
	for i := 0; i < 64; i++ {
		group.Add(1)
		go func() { recurse(40); group.Done(); time.Sleep(time.Hour) }()
	}
	group.Wait()
}

func main() {
	if len(os.Args) > 1 {
		os.WriteFile("ready", nil, 0o600)
		for _, err := os.Stat("go"); err != nil; _, err = os.Stat("go") {
			time.Sleep(10 * time.Millisecond)
		}
	}
	holdBlocks()
	done := make(chan bool)
	for i := 0; i < 3; i++ {
		loadFirst()
		go func() { loadSecond(); done <- true }()
		<-done
	}
	viaCallback()
	C.call_from_thread()
	growStacks()
	leakGoroutines()
}

//export runAll
func runAll() { main() }
