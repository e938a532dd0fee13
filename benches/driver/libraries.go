package main

import (
	"os"
	"slices"
	"strings"
)

// built is where `make bench` puts the workers. All paths start at the checkout.
const built = "build/bench/"

// firstRelease is the library of release 1.0.0.
const firstRelease = built + "1.0.0/libredlock.so"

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

func inJS(name string) []string { return []string{"node", "--expose-gc", "benches/js/worker.js", name} }

// on makes a library run on the nth core.
func (l library) on(nth int) library {
	l.command = pinned(nth, l.command...)
	return l
}

// background is the URL option with which a release does not wait for its reply.
const background = "release=background"

const withBackground = "with `" + background + "`"

// inBackground is the same library with that option.
func (l library) inBackground() library {
	l.label += ", " + withBackground
	return l
}

// url is how the library is told of a server.
func (l library) url(server string) string {
	if strings.HasSuffix(l.label, withBackground) {
		return server + "?" + background
	}
	return server
}

var (
	ourC           = library{"libredlock, C", inC("libredlock"), "#111111", false}
	ourFirstC      = library{label: "libredlock 1.0.0, C", command: append([]string{"env", "LD_PRELOAD=" + firstRelease}, ourC.command...)}
	ourGo          = library{label: "libredlock, Go", command: inGo("libredlock")}
	ourPHP         = library{label: "libredlock, PHP", command: inPHP("libredlock")}
	ourPureGo      = library{label: "libredlock, Go without cgo", command: []string{built + "purego-worker", "libredlock"}}
	ourSymfony     = library{label: "libredlock, Symfony", command: inPHP("libredlock-symfony")}
	ourLaravel     = library{label: "libredlock, Laravel", command: inPHP("libredlock-laravel")}
	ourJS          = library{label: "libredlock, JavaScript", command: inJS("libredlock")}
	ourBorrowingJS = library{label: "libredlock, on node-redis", command: inJS("libredlock-borrowed")}
	nodeRedis      = library{label: "node-redis", command: inJS("node-redis")}
	laravel        = library{label: "Laravel's lock", command: inPHP("laravel")}
	hiredis        = library{label: "hiredis", command: inC("hiredis")}
	baton          = library{label: "bare BLPOP and LPUSH", command: hiredis.command}
	redisson       = library{label: "Redisson", command: []string{"java", "-cp", built + "java:" + built + "jars/*", "Worker"}}
	redsync        = library{"redsync", inGo("redsync"), "#0072b2", false}
	redsyncTuned   = library{"redsync, 1 ms retry", inGo("redsync-tuned"), redsync.colour, true}
	rueidis        = library{"rueidislock", inGo("rueidislock"), "#009e73", false}
	rueidisTuned   = library{"rueidislock, one key", inGo("rueidislock-tuned"), rueidis.colour, true}
	symfony        = library{"symfony/lock", inPHP("symfony"), "#d55e00", false}
	symfonyTuned   = library{"symfony/lock, 1 ms retry", inPHP("symfony-tuned"), symfony.colour, true}
	yii            = library{"yii2-redis", inPHP("yii2-redis"), "#cc79a7", false}
	yiiTuned       = library{"yii2-redis, 1 ms retry", inPHP("yii2-redis-tuned"), yii.colour, true}
)

const noYii = "set YII2_PATH and YII2_REDIS_PATH to the folders of Yii 2 and yii2-redis"

func haveYii() bool { return os.Getenv("YII2_PATH") != "" && os.Getenv("YII2_REDIS_PATH") != "" }

// present leaves out the peers that this machine lacks.
func present(libraries ...library) []library {
	return slices.DeleteFunc(libraries, func(l library) bool {
		return !haveYii() && (l.label == yii.label || l.label == yiiTuned.label)
	})
}
