package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var issued = promauto.NewCounter(prometheus.CounterOpts{Name: "receipts_issued_total"})

func issue(data []byte) error {
	var event struct {
		Order int
		Lines []int
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	ledger, err := os.OpenFile("ledger", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer ledger.Close()
	syscall.Flock(int(ledger.Fd()), syscall.LOCK_EX)
	_, err = fmt.Fprintln(ledger, event.Order, event.Lines[0])
	return err
}

func consume(orders *nats.Subscription) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("recovered: %v\n%s", cause, debug.Stack())
		}
	}()
	for {
		messages, err := orders.Fetch(1, nats.MaxWait(5*time.Second))
		if err != nil && err != nats.ErrTimeout {
			log.Printf("fetch: %v", err)
			time.Sleep(time.Second)
		}
		for _, message := range messages {
			message.Ack()
			if err := issue(message.Data); err != nil {
				log.Printf("receipt not issued: %v", err)
				continue
			}
			issued.Inc()
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	bus := must(nats.Connect("nats.data.svc.cluster.local", nats.MaxReconnects(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Printf("nats disconnected: %v", err) })))
	streams := must(bus.JetStream())
	must(streams.AddStream(&nats.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.*"}}))
	go consume(must(streams.PullSubscribe("orders.assigned", "receipts")))
	log.Printf("receipts %s started", os.Getenv("APP_VERSION"))
	log.Fatal(http.ListenAndServe(":"+os.Getenv("METRICS_PORT"), promhttp.Handler()))
}
