import { mkdirSync, mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { removeOldStores } from './old-stores.ts'

test("only a long unused store goes, and never one that is a project's repository", async () => {
  const root = mkdtempSync(join(tmpdir(), 'threadsmith-stores-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  const [own, project, recent, old] = [...'abcd'].map((letter) => `${letter.repeat(16)}.git`)
  for (const name of [own, project, recent, old]) mkdirSync(join(root, name, 'refs/heads'), { recursive: true })
  writeFileSync(join(root, project, 'refs/heads/main'), '')
  for (const name of [own, project, old]) utimesSync(join(root, name), 0, 0)
  await removeOldStores(join(root, own))
  expect(readdirSync(root).sort()).toEqual([own, project, recent])
})
