// Installs the dependencies and builds, each only when what it is made from has changed. It runs on a fresh clone,
// so it uses nothing but Node. npm runs it too, before it packs and when it installs from git.
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('..', import.meta.url))
const SOURCES = [
  'migrations',
  'server',
  'sandbox',
  'integrations',
  'web',
  'vite.config.ts',
  'tsconfig.json',
  'tsconfig.build.json',
]

function fail(message) {
  console.error(message)
  process.exit(1)
}

function filesUnder(path) {
  if (!statSync(path).isDirectory()) return path.endsWith('.test.ts') ? [] : [path]
  return readdirSync(path).flatMap((name) => filesUnder(join(path, name)))
}

function digestOf(paths) {
  const hash = createHash('sha256')
  for (const file of paths.flatMap((path) => filesUnder(join(root, path))))
    hash.update(file.slice(root.length)).update(readFileSync(file))
  return hash.digest('hex')
}

function npm(...args) {
  // As npm's `prepare` script, this inherits the flags of an install or a pack that is about another place.
  const outer = /^npm_config_(global|prefix|location|dry_run|omit|install_links)$/i
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !outer.test(name)))
  const { status } = spawnSync('npm', args, { cwd: root, env, stdio: ['ignore', 2, 2] })
  if (status !== 0) fail(`"npm ${args.join(' ')}" failed. Mend what it reports above, and try again.`)
}

function refresh(folder, inputs, make) {
  const stamp = join(root, folder, '.made-from')
  const digest = digestOf(inputs)
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return
  make()
  writeFileSync(stamp, digest)
}

/** Whether an install that someone ran by hand already matches the lockfile. */
function isInstalled() {
  const packagesOf = (path) =>
    existsSync(join(root, path)) ? JSON.parse(readFileSync(join(root, path), 'utf8')).packages : {}
  const installed = packagesOf('node_modules/.package-lock.json')
  return Object.entries(packagesOf('package-lock.json')).every(
    ([name, { version, optional }]) => name === '' || optional || installed[name]?.version === version,
  )
}

const [major, minor] = process.versions.node.split('.').map(Number)
if (major < 20 || (major === 20 && minor < 19))
  fail(`Threadsmith needs Node 20.19 or later, and this is ${process.version}.`)

refresh('node_modules', ['package-lock.json'], () => {
  if (isInstalled()) return
  if (process.argv.includes('--no-download'))
    fail('The dependencies are not installed, and --no-download forbids it. Run "npm ci".')
  console.error('Installing dependencies into node_modules (about 450 MB)...')
  // No dependency needs its install script.
  npm('ci', '--global=false', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error')
})

refresh('dist', [...SOURCES, 'package-lock.json'], () => {
  console.error('Building...')
  rmSync(join(root, 'dist'), { recursive: true, force: true })
  npm('run', '--global=false', '--silent', 'build')
  // `npm link` does this only once.
  chmodSync(join(root, 'dist/integrations/cli/main.js'), 0o755)
})
