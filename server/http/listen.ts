import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { createAdaptorServer } from '@hono/node-server'
import { WebSocketServer } from 'ws'
import type { Config } from '../config/settings.ts'
import { Refusal } from '../protocol/errors.ts'
import type { App } from './route.ts'

const LAST_REQUESTS_MS = 3_000
const SERVICE_RESTART = 1012

export interface Listener {
  url: string
  /** Accepts no more connections, tells viewers to come back, and gives requests under way a moment. */
  drain(): Promise<void>
  close(): Promise<void>
}

export function urlOf(host: string, port: number): string {
  return `http://${['0.0.0.0', '::'].includes(host) ? '127.0.0.1' : host.includes(':') ? `[${host}]` : host}:${port}`
}

export async function listen(app: App, { HOST, PORT }: Config): Promise<Listener> {
  // Clients send nothing over the socket.
  const sockets = new WebSocketServer({ noServer: true, maxPayload: 4_096 })
  const server = createAdaptorServer({ fetch: app.fetch, websocket: { server: sockets } }) as Server
  await once(server.listen(PORT, HOST), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    const cause = code === 'EADDRINUSE' ? 'another program is using that port' : code
    throw new Refusal('unavailable', `Cannot listen on ${HOST}:${PORT}: ${cause}. Set another PORT or HOST.`)
  })
  const { port } = server.address() as AddressInfo
  let closing: Promise<unknown> | undefined
  const stop = (): Promise<unknown> => (closing ??= once(server.close(), 'close'))
  return {
    url: urlOf(HOST, port),
    async drain() {
      for (const socket of sockets.clients) socket.close(SERVICE_RESTART, 'The server is stopping. Connect again.')
      await Promise.race([stop(), sleep(LAST_REQUESTS_MS, undefined, { ref: false })])
    },
    async close() {
      const closed = stop()
      for (const socket of sockets.clients) socket.terminate()
      server.closeAllConnections()
      await closed
    },
  }
}
