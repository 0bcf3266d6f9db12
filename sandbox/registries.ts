import { findProgram, runProgram } from './host.ts'

/** pip's default index, and the host that its files come from, are known only to pip itself. */
const PIP_DEFAULTS = 'from pip._internal.models.index import PyPI as p; print(p.simple_url, p.file_storage_domain)'

/** What the server's own npm and pip are configured for, with every credential taken out. */
export interface Registries {
  /** As `host:port`. */
  hosts: string[]
  npmRegistry?: string
  /** These two point another machine's pip and npm at them. */
  pipEnv: Record<string, string>
  npmrc: string
  certificateFiles: string[]
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'https:' ? 443 : 80))
}

function withoutCredentials(address: unknown): string[] {
  const url = typeof address === 'string' && URL.canParse(address) ? new URL(address) : undefined
  return url && /^https?:$/.test(url.protocol) ? [url.origin + url.pathname] : []
}

/** Asks the programs themselves, so that every file and variable that they read counts. */
async function readRegistries(env: NodeJS.ProcessEnv): Promise<Registries> {
  const ask = (program: string | undefined, ...args: string[]): Promise<string> =>
    program ? runProgram(program, args, { env, cwd: '/' }).catch(() => '') : Promise.resolve('')
  const python = findProgram('python3', env.PATH)
  const [npmJson, pipList, pipDefaults] = await Promise.all([
    ask(findProgram('npm', env.PATH), 'config', 'list', '--json'),
    ask(python, '-m', 'pip', 'config', 'list'),
    ask(python, '-c', PIP_DEFAULTS),
  ])

  const npm = JSON.parse(npmJson || '{}') as Record<string, unknown>
  const npmRegistries = Object.keys(npm)
    .filter((key) => /^(@[\w.-]+:)?registry$/.test(key))
    .flatMap((key) => withoutCredentials(npm[key]).map((url) => ({ key, url })))

  const pipSettings = new Map([...pipList.matchAll(/^(\S+?)='(.*)'$/gm)].map(([, key, value]) => [key, value]))
  const pip = (name: string): string[] => {
    const value = [':env:.', 'install.', 'global.'].map((section) => pipSettings.get(section + name)).find(Boolean)
    return value?.split(/\s|\\n/).filter(Boolean) ?? []
  }
  const [defaultIndex, defaultFiles] = pipDefaults.trim().split(' ')
  const index = pip('index-url').flatMap(withoutCredentials)
  const extra = pip('extra-index-url').flatMap(withoutCredentials)
  const defaults = defaultFiles && index.length === 0 ? [defaultIndex ?? '', `https://${defaultFiles}`] : []

  const urls = [...npmRegistries.map(({ url }) => url), ...index, ...extra, ...defaults].map((url) => new URL(url))
  const variables = {
    PIP_INDEX_URL: index,
    PIP_EXTRA_INDEX_URL: extra,
    PIP_TRUSTED_HOST: pip('trusted-host'),
  }
  return {
    hosts: [...new Set(urls.map((url) => `${url.hostname}:${portOf(url)}`))],
    npmRegistry: withoutCredentials(npm.registry)[0],
    pipEnv: Object.fromEntries(
      Object.entries(variables).flatMap(([name, values]) => (values.length > 0 ? [[name, values.join(' ')]] : [])),
    ),
    npmrc: npmRegistries.map(({ key, url }) => `${key}=${url}\n`).join(''),
    certificateFiles: [...pip('cert'), ...(typeof npm.cafile === 'string' ? [npm.cafile] : [])],
  }
}

let known: Promise<Registries> | undefined

/** Read once for each process: asking takes most of a second. */
export function serverRegistries(): Promise<Registries> {
  return (known ??= readRegistries(process.env))
}
