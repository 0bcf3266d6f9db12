import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, existsSync, openSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { createServer, type AddressInfo } from 'node:net'
import { basename, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { findProgram, kill, readOrEmpty, SYSTEM_PATH } from '../../sandbox/host.ts'

/** Not under the home folder: Postgres runs as `nobody`, who must be able to reach its programs. */
export const CACHE = resolve(process.env.THREADSMITH_SERVICES_CACHE ?? '/var/cache/threadsmith-services')
const START_TIMEOUT_MS = 60_000
const STOP_TIMEOUT_MS = 20_000
const APT_LOCK = ['-o', 'DPkg::Lock::Timeout=600']

export interface Context {
  /** Kept between runs. */
  cache: string
  /** This run's sockets, data and logs. */
  folder: string
  /** Aborts when the run is over or interrupted. */
  signal: AbortSignal
  /** Called in reverse order at the end, whatever ended the run. */
  stops: (() => Promise<void>)[]
  say(message: string): void
}

export interface StartOptions {
  env?: NodeJS.ProcessEnv
  uid?: number
  gid?: number
  stopSignal?: NodeJS.Signals
}

export function find(name: string): string | undefined {
  return findProgram(name, `${process.env.PATH}:${SYSTEM_PATH}`)
}

/** Starts a program in a process group of its own, with its output in a log, and has the run stop it by that id. */
function start(context: Context, [file = '', ...args]: string[], options: StartOptions): Promise<void> {
  context.signal.throwIfAborted()
  const log = join(context.folder, `${basename(file)}-${context.stops.length}.log`)
  const output = openSync(log, 'a')
  const stopSignal = options.stopSignal ?? 'SIGTERM'
  // The kernel sends the same signal if this process is killed before it can.
  const child = spawn('setpriv', ['--pdeathsig', stopSignal, file, ...args], {
    ...options,
    cwd: '/',
    detached: true,
    stdio: ['ignore', output, output],
  })
  closeSync(output)
  const exited = once(child, 'exit').then(([code]) => {
    const said = readOrEmpty(log).trim().split('\n').slice(-15).join('\n')
    if (code !== 0) throw new Error(`${basename(file)} ended with ${code ?? 'a signal'}:\n${said}`)
  })
  context.stops.push(async () => {
    const { pid } = child
    if (!pid || child.exitCode !== null || child.signalCode !== null) return
    child.kill(stopSignal)
    const timer = setTimeout(() => kill(-pid), STOP_TIMEOUT_MS)
    await exited.catch(() => {})
    clearTimeout(timer)
    kill(-pid)
  })
  return exited
}

export async function run(context: Context, argv: string[], options: StartOptions = {}): Promise<void> {
  await start(context, argv, options)
}

/** Starts a server and waits until `probe` no longer rejects. */
export async function serve(
  context: Context,
  argv: string[],
  probe: () => Promise<unknown>,
  options: StartOptions = {},
): Promise<void> {
  let failure: unknown
  start(context, argv, options).catch((error: unknown) => (failure = error))
  const deadline = Date.now() + START_TIMEOUT_MS
  while (
    !(await probe().then(
      () => true,
      () => false,
    ))
  ) {
    if (failure) throw failure
    if (Date.now() > deadline) throw new Error(`${argv.join(' ')} did not start within ${START_TIMEOUT_MS / 1000} s.`)
    await sleep(100, undefined, { signal: context.signal })
  }
}

export async function freePort(): Promise<number> {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

/** Installs the Debian packages whose programs are missing. `wanted` maps a program to its package. */
export async function installWithApt(context: Context, wanted: Record<string, string>): Promise<void> {
  const packages = Object.entries(wanted).flatMap(([program, name]) => (find(program) ? [] : [name]))
  if (packages.length === 0) return
  if (!find('apt-get')) throw new Error(`Install these first; there is no apt here to do it: ${packages.join(', ')}.`)
  context.say(`Installing ${packages.join(', ')} with apt`)
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' }
  const install = ['apt-get', ...APT_LOCK, 'install', '-y', '--no-install-recommends', ...packages]
  // The package lists may be missing or stale. One unreachable source among them need not stop the install.
  await run(context, install, { env }).catch(async () => {
    await run(context, ['apt-get', ...APT_LOCK, 'update'], { env }).catch(() => {})
    await run(context, install, { env })
  })
}

/** Gives the `bin` folder of a conda-forge environment in the cache, which it creates if need be. */
export async function installWithConda(context: Context, name: string, packages: string[]): Promise<string> {
  const prefix = join(context.cache, name)
  const stamp = join(prefix, 'installed')
  if (!existsSync(stamp) || readOrEmpty(stamp) !== packages.join(' ')) {
    const conda = ['micromamba', 'mamba', 'conda'].map(find).find(Boolean)
    if (!conda) throw new Error(`Install micromamba first: it fetches ${packages.join(', ')} from conda-forge.`)
    context.say(`Installing ${packages.join(', ')} from conda-forge`)
    await rm(prefix, { recursive: true, force: true })
    const env = { ...process.env, CONDA_PKGS_DIRS: join(context.cache, 'conda-packages') }
    await run(context, [conda, 'create', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages], {
      env,
    })
    await writeFile(stamp, packages.join(' '))
  }
  return join(prefix, 'bin')
}
