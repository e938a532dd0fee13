// Tests that need database drivers, which the binding's own module must not require.
module fencetests

go 1.26.0

replace github.com/libredlock/libredlock/bindings/go => ../../bindings/go

require (
	github.com/go-sql-driver/mysql v1.11.0
	github.com/lib/pq v1.12.3
	github.com/libredlock/libredlock/bindings/go v0.0.0-00010101000000-000000000000
	github.com/mattn/go-sqlite3 v1.14.55
)

require filippo.io/edwards25519 v1.2.0 // indirect
