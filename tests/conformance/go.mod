module conformance

go 1.24

require github.com/libredlock/libredlock/bindings/go v0.0.0

replace github.com/libredlock/libredlock/bindings/go => ../../bindings/go
