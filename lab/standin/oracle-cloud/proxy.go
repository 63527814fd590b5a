package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	healthInterval = time.Second
	healthTimeout  = 3 * time.Second
)

// frontend is one protocol of a listener.
type frontend struct {
	network string
	port    int
	// sendsHeader is for the PROXY protocol.
	sendsHeader bool
}

// balance is the main function of a balancer's process, inside its network namespace.
func (o *oracle) balance(id string) error {
	open := map[frontend]*proxy{}
	for ; ; time.Sleep(healthInterval) {
		c, err := o.load()
		if err != nil || !has[networkLoadBalancer](c, id) {
			return err
		}
		// A port without a healthy backend completes no handshake, and passes no datagram.
		healthy := c.healthyBackends(id)
		for front, p := range open {
			if healthy[front] == nil {
				_ = p.socket.Close()
				delete(open, front)
			}
		}
		for front, endpoints := range healthy {
			if open[front] != nil {
				open[front].backends.Store(&endpoints)
			} else if open[front], err = newProxy(front, endpoints); err != nil {
				return err
			}
		}
	}
}

// healthyBackends lists the backends that take a connection on their set's health port, whatever the listener's protocol.
func (c *cloud) healthyBackends(id string) map[frontend][]string {
	var lock sync.Mutex
	var probes sync.WaitGroup
	healthy := map[frontend][]string{}
	for _, l := range partsOf[listener](c, id) {
		set := setID(id, l.SetName)
		healthPort := get[backendSet](c, set).HealthChecker.Port
		for _, b := range partsOf[backend](c, set) {
			probes.Go(func() {
				link, err := net.DialTimeout("tcp", netip.AddrPortFrom(b.IPAddress, cmp.Or(healthPort, b.Port)).String(), healthTimeout)
				if err != nil {
					return
				}
				_ = link.Close()
				lock.Lock()
				defer lock.Unlock()
				for _, network := range listenerNetworks[l.Protocol] {
					front := frontend{network, l.Port, l.IsPPv2Enabled && network == "tcp4"}
					healthy[front] = slices.Sorted(slices.Values(append(healthy[front], b.endpoint())))
				}
			})
		}
	}
	probes.Wait()
	return healthy
}

// proxy passes each connection or flow to the next backend, from the balancer's own address.
type proxy struct {
	frontend
	socket   io.Closer
	backends atomic.Pointer[[]string]
	turn     int
}

func newProxy(front frontend, backends []string) (*proxy, error) {
	p := &proxy{frontend: front}
	p.backends.Store(&backends)
	if front.network == "udp4" {
		socket, err := net.ListenPacket(front.network, fmt.Sprint(":", front.port))
		if err != nil {
			return nil, err
		}
		p.socket = socket
		go p.passDatagrams(socket)
		return p, nil
	}
	socket, err := net.Listen(front.network, fmt.Sprint(":", front.port))
	if err != nil {
		return nil, err
	}
	p.socket = socket
	go p.passConnections(socket)
	return p, nil
}

func (p *proxy) nextBackend() string {
	backends := *p.backends.Load()
	p.turn++
	return backends[p.turn%len(backends)]
}

func (p *proxy) passConnections(socket net.Listener) {
	for {
		client, err := socket.Accept()
		if err != nil {
			return
		}
		go p.relay(client, p.nextBackend())
	}
}

func (p *proxy) relay(client net.Conn, endpoint string) {
	defer client.Close()
	server, err := net.DialTimeout("tcp", endpoint, healthTimeout)
	if err != nil {
		return
	}
	defer server.Close()
	if p.sendsHeader {
		_, _ = server.Write(proxyHeader(client.RemoteAddr().(*net.TCPAddr), client.LocalAddr().(*net.TCPAddr))) // The copies meet any error too.
	}
	var directions sync.WaitGroup
	for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
		directions.Go(func() {
			_, _ = io.Copy(to, from)
			_ = to.(*net.TCPConn).CloseWrite()
		})
	}
	directions.Wait()
}

// proxyHeader returns a PROXY protocol v2 header. Oracle appends TLVs, so a reader must use the length field. This header has an empty TLV.
func proxyHeader(source, destination *net.TCPAddr) []byte {
	const signature, version2Proxy, tcpOverIPv4, noop = "\r\n\r\n\x00\r\nQUIT\n", 0x21, 0x11, 0x04
	body := slices.Concat(source.IP.To4(), destination.IP.To4())
	body = binary.BigEndian.AppendUint16(body, uint16(source.Port))
	body = binary.BigEndian.AppendUint16(body, uint16(destination.Port))
	body = append(body, noop, 0, 0)
	header := binary.BigEndian.AppendUint16(append([]byte(signature), version2Proxy, tcpOverIPv4), uint16(len(body)))
	return append(header, body...)
}
