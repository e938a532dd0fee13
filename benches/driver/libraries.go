package main

import (
	"os"
	"slices"
)

// built is where `make bench` puts the workers. All paths start at the checkout.
const built = "build/bench/"

// A library is a contestant: its label, the command of its worker without the
// URL, and its line in the chart.
type library struct {
	label   string
	command []string
	colour  string
	tuned   bool
}

func inC(name string) []string  { return []string{built + "c-worker", name} }
func inGo(name string) []string { return []string{built + "go-worker", name} }

func inPHP(name string) []string {
	return []string{"php", "-d", "ffi.enable=true", "-d", "display_errors=stderr", "benches/php/worker.php", name}
}

var (
	ourC         = library{"libredlock, C", inC("libredlock"), "#111111", false}
	ourGo        = library{label: "libredlock, Go", command: inGo("libredlock")}
	ourPHP       = library{label: "libredlock, PHP", command: inPHP("libredlock")}
	hiredis      = library{label: "hiredis", command: inC("hiredis")}
	bareQueue    = library{label: "hiredis, bare queue", command: hiredis.command}
	redsync      = library{"redsync", inGo("redsync"), "#0072b2", false}
	redsyncTuned = library{"redsync, 1 ms retry", inGo("redsync-tuned"), redsync.colour, true}
	rueidis      = library{"rueidislock", inGo("rueidislock"), "#009e73", false}
	rueidisTuned = library{"rueidislock, one key", inGo("rueidislock-tuned"), rueidis.colour, true}
	symfony      = library{"symfony/lock", inPHP("symfony"), "#d55e00", false}
	symfonyTuned = library{"symfony/lock, 1 ms retry", inPHP("symfony-tuned"), symfony.colour, true}
	yii          = library{"yii2-redis", inPHP("yii2-redis"), "#cc79a7", false}
	yiiTuned     = library{"yii2-redis, 1 ms retry", inPHP("yii2-redis-tuned"), yii.colour, true}
)

const noYii = "set YII2_PATH and YII2_REDIS_PATH to the folders of Yii 2 and yii2-redis"

func haveYii() bool { return os.Getenv("YII2_PATH") != "" && os.Getenv("YII2_REDIS_PATH") != "" }

// present leaves out the peers that this machine lacks.
func present(libraries ...library) []library {
	return slices.DeleteFunc(libraries, func(l library) bool {
		return !haveYii() && (l.label == yii.label || l.label == yiiTuned.label)
	})
}
