package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-kit/log"
	"github.com/go-kit/log/level"
	"github.com/gomodule/redigo/redis"
	_ "github.com/lib/pq"
)

var (
	logger   = log.With(log.NewLogfmtLogger(log.NewSyncWriter(os.Stdout)), "ts", log.TimestampFormat(time.Now, "2006-01-02T15:04:05.000Z"))
	client   = &http.Client{Timeout: 6 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	renderer = make(chan struct{}, 1)
	notFound = errors.New("not found")
	db       *sql.DB
	issued   atomic.Int64
	waiting  atomic.Int64
)

type customer struct {
	ID    int
	Terms *struct{ Days int }
}

func fetch(url string, into any) error {
	reply, err := client.Get(url)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == 404 {
		return notFound
	}
	if reply.StatusCode != 200 {
		return fmt.Errorf("GET %s: %s", url, reply.Status)
	}
	return json.NewDecoder(reply.Body).Decode(into)
}

func lookUp(r *http.Request) (buyer customer, err error) {
	err = fetch("http://customers.lan:26030/customers/"+r.FormValue("customer"), &buyer)
	return
}

func issue(r *http.Request) (any, error) {
	buyer, err := lookUp(r)
	if err != nil {
		return nil, fmt.Errorf("load customer: %w", err)
	}
	var tax struct{ Cents int }
	if err := fetch(fmt.Sprintf("http://taxes.lan:26020/vat?customer=%d&net=%s", buyer.ID, r.FormValue("net")), &tax); err != nil {
		return nil, fmt.Errorf("calculate tax: %w", err)
	}
	var number int
	if err := db.QueryRow(`WITH n AS (UPDATE numbering SET last = last + 1 RETURNING last) INSERT INTO store.invoices SELECT last, $1, $2 FROM n RETURNING id`, buyer.ID, tax.Cents).Scan(&number); err != nil {
		return nil, fmt.Errorf("save invoice: %w", err)
	}
	stream, err := redis.Dial("tcp", "redis.lan:6379", redis.DialReadTimeout(5*time.Second))
	if err == nil {
		defer stream.Close()
		_, err = stream.Do("XADD", "outbox", "*", "invoice", number, "customer", buyer.ID)
	}
	if err != nil {
		return nil, fmt.Errorf("enqueue invoice: %w", err)
	}
	issued.Add(1)
	return map[string]int{"number": number, "due": 30}, nil
}

func balance(r *http.Request) (any, error) {
	buyer, err := lookUp(r)
	if err != nil {
		return nil, fmt.Errorf("load customer: %w", err)
	}
	var cents int
	err = db.QueryRow("SELECT coalesce(sum(cents), 0) FROM invoices WHERE customer_id = $1", buyer.ID).Scan(&cents)
	return cents, err
}

// The wait stands for the work of rendering, which would burn the lab's CPU.
func pdf(r *http.Request) (any, error) {
	dpi, _ := strconv.Atoi(os.Getenv("PDF_DPI"))
	waiting.Add(1)
	renderer <- struct{}{}
	waiting.Add(-1)
	defer func() { <-renderer }()
	if r.Context().Err() == nil {
		time.Sleep(time.Duration(dpi*dpi/80) * time.Millisecond)
	}
	return "%PDF-1.7", r.Context().Err()
}

func serve(path string, handle func(*http.Request) (any, error)) {
	http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		began, status := time.Now(), 500
		defer func() {
			level.Info(logger).Log("method", r.Method, "path", path, "status", status, "took", time.Since(began).Round(time.Millisecond))
		}()
		body, err := handle(r)
		if errors.Is(err, notFound) {
			status = 404
		} else if err != nil {
			level.Error(logger).Log("msg", "request failed", "path", path, "err", err)
		} else {
			status = 200
		}
		w.WriteHeader(status)
		json.NewEncoder(w).Encode(body)
	})
}

func main() {
	db, _ = sql.Open("postgres", "host=pg.lan user=invoices dbname=ledgers sslmode=disable lock_timeout=4000")
	db.SetMaxOpenConns(4)
	db.SetConnMaxLifetime(5 * time.Second)
	serve("/invoices", issue)
	serve("/balance", balance)
	serve("/pdf", pdf)
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "invoices_issued_total %d\ngo_goroutines %d\ngo_sql_in_use_connections %d\npdf_render_waiting %d\n",
			issued.Load(), runtime.NumGoroutine(), db.Stats().InUse, waiting.Load())
	})
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT")}
	go server.ListenAndServe()
	level.Info(logger).Log("msg", "listening", "addr", server.Addr, "version", os.Getenv("APP_VERSION"), "pdf_dpi", os.Getenv("PDF_DPI"))
	ended, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	<-ended.Done()
	level.Info(logger).Log("msg", "shutting down")
	server.Shutdown(context.Background())
}
