// The generator writes a file whole, as plain text, which small models do best.
import { posix } from 'node:path'
import type { ToolAnswer } from '../protocol/events.ts'
import { fenced } from '../protocol/format.ts'
import { decodeText } from '../tools/edit/index.ts'
import { newSyntaxError } from '../tools/syntax/index.ts'
import { fileMeant } from './code-reply.ts'
import type { FileReply } from './file-reply.ts'
import { runTask } from './lane.ts'
import { ownCall } from './own-call.ts'
import { modelFor, paragraphs, requestOf, type RunContext } from './run.ts'
import { mayShow, showFiles } from './shown-code.ts'

/** Above this, rewriting a file costs more than it gains. */
const MAX_WHOLE_FILE_BYTES = 12_000
const ATTEMPTS = 2

export interface Rewrite {
  /** Its lane and its tasks are named after this. */
  name: string
  workspace: string
  /** The files before the first attempt. */
  tree: string
  path: string
  /** Files that the new one must fit, besides its tests. */
  related?: string[]
  /** What to do, besides the request. */
  step: string
}

async function roomFor(context: RunContext): Promise<number> {
  return Math.min((await modelFor(context, 'generator')).windowTokens * 0.75, MAX_WHOLE_FILE_BYTES)
}

/** Whether the file is new, or is text that the generator may see and has room for. */
export async function isRewritable(context: RunContext, tree: string, path: string): Promise<boolean> {
  const bytes = await context.repository.read(tree, path)
  if (!bytes) return true
  return bytes.length <= (await roomFor(context)) && decodeText(bytes) !== null && mayShow(context, path)
}

async function briefFor(context: RunContext, rewrite: Rewrite, before: string | null): Promise<string> {
  const { tree, path, related = [], step } = rewrite
  const stem = posix.parse(path).name
  const all = (await context.repository.list(tree)).map((file) => file.path)
  const tests = all.filter((other) => /test|spec/i.test(other) && posix.basename(other).includes(stem))
  const others = [...tests, ...related].filter((other) => other !== path)
  return paragraphs(
    (await showFiles(context, tree, others, (await roomFor(context)) / 2)).text,
    before !== null && `${path} now is:\n${fenced(before)}`,
    step,
    `Write the complete ${before === null ? 'file' : 'new content of'} ${path}.`,
  )
}

/** The answer to the write that succeeded or was refused by rules or people. Undefined when the generator failed. */
export async function rewriteFile(context: RunContext, rewrite: Rewrite): Promise<ToolAnswer | undefined> {
  const { name, workspace, tree, path } = rewrite
  const original = await context.repository.read(tree, path)
  const before = original && (decodeText(original)?.text ?? null)
  const read = (reply: string): Promise<FileReply> =>
    fileMeant(reply, path, before ?? '', `${requestOf(context)} ${rewrite.step}`)
  let brief = (): string | Promise<string> => briefFor(context, rewrite, before)
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const { status, text } = await runTask(context, {
      task: `${name}/write-${attempt}`,
      lane: `${name}/generator`,
      role: 'generator',
      workspace,
      paths: [path],
      brief,
      check: async (reply) => (await read(reply)).problem,
    })
    if (status === 'failed') return undefined
    const content = (await read(text)).content!
    const place = { task: `${name}/save-${attempt}`, lane: name, workspace }
    const saved = await ownCall(context, place, { name: 'write_file', arguments: { path, content } })
    // The tool compares with the last attempt, and would pass over the same error made twice.
    const fault = saved.error ?? (await newSyntaxError(path, before, content))
    if (!fault || saved.metadata.blocked) return saved
    brief = () => `${fault}\nSend the complete file again, mended.`
  }
  return undefined
}
