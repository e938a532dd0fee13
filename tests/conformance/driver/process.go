package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A process is a server or a runner. It ends with its scenario, or else with the driver.
type process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// spawn sends whatever output the command does not yet direct to a file in folder.
func spawn(command *exec.Cmd, folder string) (*process, error) {
	log, err := os.CreateTemp(folder, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stderr = log
	if command.Stdout == nil {
		command.Stdout = log
	}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{command, log.Name(), make(chan struct{})}
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) signal(signal syscall.Signal) error { return p.command.Process.Signal(signal) }

func (p *process) kill() {
	_ = p.signal(syscall.SIGKILL) // It may have ended already.
	<-p.exited
}

func (p *process) printed() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%.2000s", log)
}
