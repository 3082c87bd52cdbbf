package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	_ "github.com/lib/pq"
)

var (
	requests atomic.Int64
	logos    sync.Map
)

func main() {
	db, _ := sql.Open("postgres", "host=pg.lan user=customers dbname=ledgers sslmode=disable")
	db.SetMaxOpenConns(4)
	db.SetConnMaxLifetime(20 * time.Second)
	http.HandleFunc("/customers/", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		var id int
		var town string
		err := db.QueryRow("SELECT id, town FROM customers WHERE id = $1", strings.TrimPrefix(r.URL.Path, "/customers/")).Scan(&id, &town)
		if err == sql.ErrNoRows {
			http.NotFound(w, r)
			return
		}
		if err != nil {
			log.Printf("customer lookup: %v", err)
			w.WriteHeader(500)
			return
		}
		parts := strings.SplitN(town, " ", 2)
		card := map[string]any{"ID": id, "Postcode": parts[0], "Town": parts[1]}
		if id%2 == 0 {
			card["Terms"] = map[string]int{"Days": 14}
		}
		json.NewEncoder(w).Encode(card)
	})
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "customer_lookups_total %d\n", requests.Load())
	})
	log.Printf("customers %s listening on :26030", os.Getenv("APP_VERSION"))
	log.Fatal(http.ListenAndServe("127.0.0.1:26030", nil))
}
