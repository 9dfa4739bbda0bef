// Package test checks the product from outside: through its commands, on the
// embedded broker and on real Kafka, with simulators for SAP, IPM and ICS.
package test
