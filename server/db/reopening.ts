// With no room for its write-ahead log, PGlite panics, and the next statement would spin for ever on our one thread.
import type { PGlite } from '@electric-sql/pglite'
import { Mutex } from 'async-mutex'
import { fullDisk } from '../config/disk.ts'

type Call = (...args: unknown[]) => Promise<unknown>

/** All statements pass through these, its own ROLLBACK too. */
const WIRE = ['execProtocol', 'execProtocolStream'] as const
const STATEMENTS: PropertyKey[] = ['query', 'exec', 'transaction']

/**
 * A PGlite that refuses statements after a panic, and is opened again, as after a crash, once the disk has room.
 * Whatever adapts a client belongs in `create`.
 */
export async function openReopening(folder: string, create: () => Promise<PGlite>): Promise<PGlite> {
  const listeners: Parameters<PGlite['listen']>[] = []
  const opening = new Mutex()

  async function open(): Promise<{ client: PGlite; panic?: Error }> {
    const opened: { client: PGlite; panic?: Error } = { client: await create() }
    for (const name of WIRE) {
      const send = opened.client[name].bind(opened.client) as Call
      const guarded: Call = async (...args) => {
        if (opened.panic) throw opened.panic
        return send(...args).catch((error: Error & { severity?: string }) => {
          if (error.severity === 'PANIC') opened.panic = error
          throw error
        })
      }
      Object.assign(opened.client, { [name]: guarded })
    }
    for (const listener of listeners) await opened.client.listen(...listener)
    return opened
  }

  let current = await open()
  async function reopen(): Promise<void> {
    if (current.panic && fullDisk(folder)) throw current.panic
    // Closing the old one would run a statement, so its files stay open until the process ends.
    if (current.panic) current = await open()
  }

  const own: Pick<PGlite, 'listen' | 'close'> = {
    listen: (...listener) => (listeners.push(listener), current.client.listen(...listener)),
    close: () => opening.runExclusive(() => (current.panic ? undefined : current.client.close())),
  }
  return new Proxy(current.client, {
    get(_, name: keyof PGlite) {
      if (Object.hasOwn(own, name)) return own[name as keyof typeof own]
      const value = current.client[name]
      if (!STATEMENTS.includes(name))
        return typeof value === 'function' && String(name) !== 'constructor' ? value.bind(current.client) : value
      return async (...args: unknown[]) => {
        if (current.panic) await opening.runExclusive(reopen)
        return (current.client[name] as Call)(...args)
      }
    },
  })
}
