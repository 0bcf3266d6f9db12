import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { runProgram } from '../sandbox/host.ts'
import { packagePath, packageVersion } from '../server/config/package-root.ts'
import { createEmptyHome } from './testing/database.ts'
import { FIX_SUM } from './testing/repository.ts'
import { startTestServer } from './testing/server.ts'

const folder = mkdtempSync(join(tmpdir(), 'threadsmith-package-'))
afterAll(() => rmSync(folder, { recursive: true }), 120_000)

const npm = (cwd, ...args) => runProgram('npm', args, { cwd, timeout: 400_000 })

test('the tarball installs outside the checkout, and does the main job', async ({ onTestFinished }) => {
  const [{ filename, files }] = JSON.parse(await npm(packagePath(), 'pack', '--json', '--pack-destination', folder))
  const stray = /^dist\/.*\.test\.|(^|\/)\.|^(server|web)\/|^ops\/(?!deploy\/)/
  expect(files.map(({ path }) => path).filter((path) => stray.test(path))).toEqual([])
  await npm(folder, 'install', '--global', '--prefix', folder, '--prefer-offline', '--no-audit', `./${filename}`)
  const program = join(folder, 'bin', 'threadsmith')
  expect(await runProgram(program, ['--version'])).toBe(`${packageVersion()}\n`)

  const server = await startTestServer({ home: await createEmptyHome('embedded'), asProcess: true, program })
  onTestFinished(server.close)
  server.model.reply({ calls: [FIX_SUM] }, 'Done.')
  const session = await server.open({ prompt: 'Fix add' })
  expect((await session.finished()).outcome).toBe('verified')
  expect(await session.diff()).toContain('+  return a + b')

  const sample = await server.ok('POST /api/projects/sample')
  const { results } = await server.ok(`POST /api/projects/${sample.id}/search`, { query: 'cart' })
  expect(results.map(({ path }) => path)).toContain('cart.js')

  const [, script] = /src="(\/assets\/[^"]+\.js)"/.exec(await (await fetch(server.url)).text())
  expect((await fetch(server.url + script)).headers.get('content-type')).toMatch(/javascript/)
  expect(await runProgram(program, ['--home', server.home, 'backup'], { cwd: folder, timeout: 120_000 })).toMatch(
    /Wrote/,
  )
}, 600_000)
