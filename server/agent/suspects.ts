// Which file a task's work is about, judged from the log alone.
import { posix } from 'node:path'
import type { SessionEvent } from '../protocol/events.ts'
import { isSourceFile } from '../tools/syntax/index.ts'
import { isTestFile } from './evidence.ts'
import type { Assignment } from './lane.ts'
import { isRewritable } from './rewrite.ts'
import { requestOf, type RunContext, runOf } from './run.ts'
import { namedIn } from './shown-code.ts'

const MAX_FILES = 40
const MAX_FILE_BYTES = 200_000

/** A moment of the log. All here is judged by one, so that a resumed run comes to the same end. */
export interface Moment {
  workspace: string
  tree: string
  /** Of the run, until then. */
  events: readonly SessionEvent[]
}

export function momentAt(context: RunContext, workspace: string, seq: number): Moment {
  const run = runOf(context)
  const events = context.journal.events.slice(run.seq, seq)
  const trees = events.flatMap(({ type, data }) =>
    (type === 'checkpoint.saved' || type === 'step.started') && data.workspace === workspace ? data.tree : [],
  )
  return { workspace, tree: trees.at(-1) ?? run.tree, events }
}

function changedFiles({ events }: Moment): string[] {
  return events.flatMap(({ type, data }) => (type === 'checkpoint.saved' ? data.files : []))
}

async function sourceFiles(context: RunContext, tree: string): Promise<string[]> {
  return (await context.repository.list(tree))
    .filter(({ path, bytes }) => isSourceFile(path) && !isTestFile(path) && bytes <= MAX_FILE_BYTES)
    .map(({ path }) => path)
}

/** The source files that the work may be about, in groups, the likeliest first. Tests are never among them. */
export async function suspects(context: RunContext, moment: Moment, assignment: Assignment): Promise<string[][]> {
  const sources = await sourceFiles(context, moment.tree)
  const tried = moment.events.flatMap(({ type, data, lane }) =>
    type === 'tool.requested' && lane === assignment.lane ? String(data.arguments.path) : [],
  )
  const groups = [assignment.paths ?? [], changedFiles(moment), namedIn(requestOf(context), sources), tried]
  const known = new Set(sources)
  const real = (paths: string[]): string[] => [...new Set(paths.map(posix.normalize))].filter((path) => known.has(path))
  return [...groups.map(real), sources].filter(({ length }) => length > 0 && length <= MAX_FILES)
}

export async function onlySuspect(
  context: RunContext,
  { tree }: Moment,
  [paths]: string[][],
): Promise<string | undefined> {
  return paths?.length === 1 && (await isRewritable(context, tree, paths[0]!)) ? paths[0] : undefined
}

/** Whether a report names the file, or a test file that is named after it. */
export function isNamedIn(report: string, path: string): boolean {
  const { base, name } = posix.parse(path)
  const dotted = report.split(/[^\w.-]+/).filter((word) => /\.\w/.test(word))
  return dotted.some((word) => word === base || word.split(/[._-]?(?:tests?|spec)[._-]?|\./i).includes(name))
}

/** Whether all that the run has changed is this file, by these lanes' hands. */
export function isOwnWork({ events }: Moment, isOwn: (lane: string) => boolean, path: string): boolean {
  return events.every(
    (event) =>
      event.type !== 'checkpoint.saved' || (isOwn(event.lane ?? '') && event.data.files.every((file) => file === path)),
  )
}

/** The one file that the request names, if the run has changed no other and the generator can take it over. */
export async function onlyAsked(context: RunContext, moment: Moment): Promise<string | undefined> {
  const named = namedIn(requestOf(context), await sourceFiles(context, runOf(context).tree))
  const path = await onlySuspect(context, moment, [named])
  return changedFiles(moment).every((file) => file === path) ? path : undefined
}
