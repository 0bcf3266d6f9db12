import { expect, test } from 'vitest'
import { packagePath } from '../../server/config/package-root.ts'
import { createEmptyHome } from '../testing/database.ts'
import { startTestServer } from '../testing/server.ts'
import { breaksOf } from './breaks.ts'
import { listReleases, readRecord } from './releases.ts'
import { surfaceOf } from './surface.ts'

test('no route, event, tool, setting, command or export of any release is broken', async ({ onTestFinished }) => {
  const server = await startTestServer({ home: await createEmptyHome('embedded') })
  onTestFinished(server.close)
  const today = await surfaceOf(packagePath(), server)
  expect(listReleases()).not.toEqual([])
  const since = (release) => breaksOf(readRecord(release, 'surface'), today).map((line) => `since ${release}, ${line}`)
  expect(listReleases().flatMap(since)).toEqual([])
})
