// `npm run release:record [-- INSTALL]` records a release for the tests of the two promises: its surface, and a small
// team's data. INSTALL is a built checkout or an installed package, by default this one.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { unpackArchive } from '../../server/backup/archive.ts'
import { writeBackup } from '../../server/backup/backup.ts'
import { MANIFEST } from '../../server/backup/manifest.ts'
import { packagePath } from '../../server/config/package-root.ts'
import { until } from '../testing/client.ts'
import { createEmptyHome } from '../testing/database.ts'
import { type GitHost, HOST_TOKEN, startGitHost } from '../testing/git-host.ts'
import { BROKEN_SUM, FIX_SUM } from '../testing/repository.ts'
import { type SlackTeam, startSlackTeam } from '../testing/slack/team.ts'
import { call, fileReply, planOf, scriptTeam } from '../testing/team.ts'
import { FIXED_SUM, HOST_MARK, type Known, RELEASES, replaceInRows } from './releases.ts'
import { programOf, surfaceOf } from './surface.ts'

const CENTURY_HOURS = 876_000

/** JSON with one line for each value at this depth, so that a diff shows what changed. */
function linesOf(value: unknown, depth: number, indent = ''): string {
  if (depth === 0 || typeof value !== 'object' || value === null || Array.isArray(value)) return JSON.stringify(value)
  const lines = Object.entries(value).map(([key, inner]) => {
    const deeper = key === 'paths' ? 2 : depth - 1
    return `${indent}  ${JSON.stringify(key)}: ${linesOf(inner, deeper, `${indent}  `)}`
  })
  return `{\n${lines.join(',\n')}\n${indent}}`
}

async function work(team: SlackTeam, host: GitHost): Promise<Known> {
  const { server } = team
  const { id: projectId } = await server.ok<{ id: string }>('POST /api/projects', {
    name: 'Sums',
    repo: host.add('team/sums', BROKEN_SUM).url,
    credential: { token: HOST_TOKEN },
    forge: { kind: 'none' },
    rules: [{ effect: 'deny', command: 'curl' }],
  })
  const member = await team.addMember('Member', { projectIds: [projectId] })
  await server.addUser('Viewer', { role: 'viewer', projectIds: [projectId] })
  const channel = await team.addChannel(projectId)
  scriptTeam(server.model, {
    agent: [{ calls: [FIX_SUM] }, call('write_file', { path: 'NOTES.md', content: 'Größe: 2 + 3\n' }), 'It adds now.'],
    explorer: () => 'add subtracts.',
    planner: () => planOf(['modify_file', 'sum.mjs']),
    generator: () => fileReply(FIXED_SUM),
  })

  const acted = await server.open({ projectId, prompt: 'Fix add, and write a note' })
  await acted.finished()
  const planned = await server.open({ projectId, mode: 'plan', prompt: 'Fix add' })
  await planned.decide({ decision: 'approve' })
  await planned.finished()
  await member.command(channel, 'make add add')
  const thread = await team.thread(channel)
  const { approvalId } = await thread.session.approval()
  await thread.card(/Approve/)
  const project = `/api/projects/${projectId}`
  await until(
    'the index',
    async () => (await server.ok<{ index: { state: string } }>(`GET ${project}`)).index.state === 'ready',
  )

  const paths = [
    ...['users', 'projects', 'sessions', 'plan', 'waiting', 'audit', `approvals/${approvalId}`].map(
      (path) => `/api/${path}`,
    ),
    ...['origin', 'members', 'channels'].map((path) => `${project}/${path}`),
    ...[acted, planned, thread.session].flatMap(({ id }) =>
      ['events', 'checkpoints', 'diff', 'files/sum.mjs'].map((path) => `/api/sessions/${id}/${path}`),
    ),
  ]
  const answers: Known['answers'] = {}
  for (const path of paths) answers[`GET ${path}`] = await server.ok(`GET ${path}`)
  const { email, token } = member.account
  return { member: { email, token }, projectId, waiting: thread.session.id, answers }
}

const install = resolve(process.argv[2] ?? packagePath())
const { version } = JSON.parse(readFileSync(join(install, 'package.json'), 'utf8')) as { version: string }
const folder = join(RELEASES, version)
if (existsSync(folder)) throw new Error(`${version} is recorded, and a record never changes. Raise the version first.`)

const home = await createEmptyHome('embedded')
const host = await startGitHost()
const team = await startSlackTeam('socket', {
  home,
  asProcess: true,
  program: programOf(install),
  model: { embedding: { dimensions: 8 } },
  settings: {
    THREADSMITH_PRIVATE_HOSTS: host.host,
    THREADSMITH_APPROVAL_HOURS: String(CENTURY_HOURS),
  },
})
try {
  const known = await work(team, host)
  const surface = await surfaceOf(install, team.server)
  const [file, backup] = [join(team.server.home, 'release.tar.gz'), join(folder, 'backup')]
  // A backup migrates nothing, so the rows are as that install wrote them.
  await team.server.restart(() => writeBackup(home.settings, file))
  mkdirSync(backup, { recursive: true })
  const manifest = { ...(await unpackArchive(file, backup)), release: version, home: '/var/lib/threadsmith' }
  replaceInRows(backup, host.host, HOST_MARK)
  rmSync(join(backup, 'home/projects', `${known.projectId}.git`, 'FETCH_HEAD'), { force: true })
  writeFileSync(join(backup, MANIFEST), `${linesOf(manifest, 1)}\n`)
  writeFileSync(join(folder, 'known.json'), `${linesOf(known, 2).replaceAll(host.host, HOST_MARK)}\n`)
  writeFileSync(join(folder, 'surface.json'), `${linesOf(surface, 2)}\n`)
  console.log(`Recorded ${version} in ${folder}. Commit it.`)
} finally {
  await team.close().finally(host.close)
}
