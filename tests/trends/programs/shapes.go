package main

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

var kept [][]byte
var recent [2000][]byte

func churn(tick int) {
	for i := 0; i < 200; i++ {
		recent[(tick*200+i)%len(recent)] = bytes.Repeat([]byte{1}, 1024)
	}
}

func leak(tick int) {
	churn(tick)
	for i := 0; i < 200; i++ {
		kept = append(kept, bytes.Repeat([]byte{1}, 1024))
	}
}

func main() {
	mode := map[string]func(int){"churn": churn, "leak": leak}[os.Args[1]]
	seconds, _ := strconv.Atoi(os.Args[2])
	start := time.Now()
	for tick := 0; tick < 20*seconds; tick++ {
		mode(tick)
		time.Sleep(time.Until(start.Add(time.Duration(tick+1) * 50 * time.Millisecond)))
	}
}
