package main

import (
	"net"
	"sync"
	"time"
)

const (
	// flowTimeout is Oracle's default for an idle UDP flow.
	flowTimeout     = 2 * time.Minute
	largestDatagram = 1 << 16
)

// passDatagrams keeps each client's address and port with one backend, and sends the answers back from the listener's port.
func (p *proxy) passDatagrams(socket net.PacketConn) {
	var flows sync.Map
	datagram := make([]byte, largestDatagram)
	for {
		size, client, err := socket.ReadFrom(datagram)
		if err != nil {
			return
		}
		flow, isOpen := flows.Load(client.String())
		if !isOpen {
			server, err := net.Dial(p.network, p.nextBackend())
			if err != nil {
				continue
			}
			flow = server
			flows.Store(client.String(), server)
			go func() {
				passAnswers(server, socket, client)
				flows.Delete(client.String())
			}()
		}
		// Datagrams may be lost.
		_ = flow.(net.Conn).SetReadDeadline(time.Now().Add(flowTimeout))
		_, _ = flow.(net.Conn).Write(datagram[:size])
	}
}

// passAnswers ends when the flow has been idle, or the backend has refused it.
func passAnswers(server net.Conn, socket net.PacketConn, client net.Addr) {
	defer server.Close()
	datagram := make([]byte, largestDatagram)
	for {
		size, err := server.Read(datagram)
		if err != nil {
			return
		}
		if _, err := socket.WriteTo(datagram[:size], client); err != nil {
			return
		}
	}
}
