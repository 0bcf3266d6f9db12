// Runs another coding agent for a comparison. They are installed outside the project:
//   npm install --prefix FOLDER opencode-ai @earendil-works/pi-coding-agent@latest node@24
// Both run a model's commands unconfined, so each is held in bubblewrap, where the model is all that it can reach.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'

export const RIVALS = ['pi', 'opencode'] as const
export type Rival = (typeof RIVALS)[number]

export interface RivalRun {
  /** The folder in which the rivals are installed. */
  installed: string
  /** The repository to work in. The rival always sees it as `/repo`, so its prompt can be cached from run to run. */
  folder: string
  prompt: string
  /** A server of the OpenAI kind on loopback, such as `http://127.0.0.1:8080/v1`. */
  baseUrl: string
  model: string
  windowTokens: number
  signal?: AbortSignal
}

const HOME = '/home/rival'

/** Runs inside: offers the model's socket on a loopback port, and then starts the rival. */
const BRIDGE = `
const net = require('node:net'), [port, program, ...args] = process.argv.slice(1)
net.createServer({ noDelay: true }, (near) => {
  const far = net.connect('${HOME}/model.sock')
  for (const [from, to] of [[near, far], [far, near]]) from.on('error', () => to.destroy()).pipe(to)
}).listen(Number(port), '127.0.0.1', () =>
  require('node:child_process').spawn(program, args, { stdio: 'inherit' }).on('exit', (code) => process.exit(code ?? 1)))`

interface Launch {
  args: string[]
  env: Record<string, string>
  files: Record<string, object>
}

/** Each keeps its defaults, except that it asks nobody for leave and fetches nothing. */
function launchOf(rival: Rival, { prompt, baseUrl, model, windowTokens }: RivalRun): Launch {
  // As for our own roles. opencode compacts when less than this is left of the window.
  const replyTokens = Math.min(8_192, Math.floor(windowTokens / 4))
  if (rival === 'pi') {
    const models = [{ id: model, contextWindow: windowTokens, maxTokens: replyTokens }]
    const local = { baseUrl, api: 'openai-completions', apiKey: 'none', models }
    return {
      args: ['--offline', '--provider', 'local', '--model', model, '--print', '--', prompt],
      env: {},
      files: { '.pi/agent/models.json': { providers: { local } } },
    }
  }
  const local = {
    npm: '@ai-sdk/openai-compatible',
    options: { baseURL: baseUrl, timeout: false },
    models: { [model]: { tool_call: true, limit: { context: windowTokens, output: replyTokens } } },
  }
  return {
    // Without a title it would spend a request on writing one.
    args: ['run', '--title', 'Task', '--model', `local/${model}`, '--', prompt],
    env: {
      OPENCODE_DISABLE_AUTOUPDATE: '1',
      OPENCODE_DISABLE_MODELS_FETCH: '1',
      OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
      OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
    },
    files: { '.config/opencode/opencode.json': { provider: { local }, permission: 'allow', share: 'disabled' } },
  }
}

function confinement(home: string, { installed, folder }: RivalRun): string[] {
  const system = ['/usr', '/bin', '/sbin', '/lib', '/lib64', '/etc', dirname(dirname(process.execPath))]
  return [
    ['--unshare-all', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'],
    ['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
    ...system.map((path) => ['--ro-bind-try', path, path]),
    ['--ro-bind', resolve(installed), '/rivals', '--bind', home, HOME, '--bind', folder, '/repo', '--chdir', '/repo'],
  ].flat()
}

/** Gives the rival one request, and waits until it ends or the signal aborts. */
export async function runRival(rival: Rival, run: RivalRun): Promise<{ exitCode: number | null; output: string }> {
  if (!existsSync(join(run.installed, 'node_modules/.bin', rival)))
    throw new Error(`${rival} is not installed in ${run.installed}. The head of ops/rivals.ts has the command.`)
  const { args, env, files } = launchOf(rival, run)
  const { hostname, port } = new URL(run.baseUrl)
  const home = await mkdtemp(join(tmpdir(), 'threadsmith-rival-'))
  const bridge = createServer((near) => {
    const far = connect({ host: hostname, port: Number(port), noDelay: true })
    near.on('error', () => far.destroy()).pipe(far)
    far.on('error', () => near.destroy()).pipe(near)
  })
  try {
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(home, path)), { recursive: true })
      await writeFile(join(home, path), JSON.stringify(content))
    }
    await once(bridge.listen(join(home, 'model.sock')), 'listening')
    const child = spawn('bwrap', [...confinement(home, run), process.execPath, '-e', BRIDGE, port, rival, ...args], {
      env: { HOME, PATH: '/rivals/node_modules/.bin:/usr/local/bin:/usr/bin:/bin', LANG: 'C.UTF-8', ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    })
    const end = (): boolean => child.kill('SIGKILL')
    if (run.signal?.aborted) end()
    run.signal?.addEventListener('abort', end)
    let output = ''
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-20_000)))
    const [exitCode] = (await once(child, 'close')) as [number | null]
    run.signal?.removeEventListener('abort', end)
    return { exitCode, output }
  } finally {
    bridge.close()
    await rm(home, { recursive: true, force: true })
  }
}
