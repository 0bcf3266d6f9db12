// Small models answer with the one function that changes, among talk, whatever they were asked for.
import { definedIn, leansOnFile, withDefinitions } from '../tools/syntax/index.ts'
import { type FileReply, readFileReply } from './file-reply.ts'

const MAX_FENCES = 10
const TAKES_AWAY = /\b(remov|delet|drop|renam|mov(e|ing)\b|replac|rewrit|split|extract|inlin|clean|unused|dead)/i

function fencesIn(text: string): string[] {
  const fences = [...text.matchAll(/^( *)```.*\n([^]*?)^ *```/gm)].slice(0, MAX_FENCES)
  // In a list, the code is indented with its fence.
  return fences.map(([, indent, code]) => code!.replace(new RegExp(`^${indent}`, 'gm'), ''))
}

/** The file with the new versions of its definitions that a reply shows. Undefined when it shows none. */
export async function withShownCode(path: string, file: string, reply: string): Promise<string | undefined> {
  const own = await definedIn(path, file)
  let content: string | undefined
  for (const code of fencesIn(reply))
    if ((await definedIn(path, code)).some((name) => own.includes(name)))
      content = (await withDefinitions(path, content ?? file, code)) ?? content
  return content
}

/** Whether a new version of a file leaves out what it still uses, or what nobody asked it to take away. */
async function isPartial(path: string, file: string, code: string, asked: string): Promise<boolean> {
  if (await leansOnFile(path, file, code)) return true
  const kept = await definedIn(path, code)
  const hasLost = (await definedIn(path, file)).some((name) => !kept.includes(name))
  return hasLost && (kept.length === 0 || !TAKES_AWAY.test(asked))
}

/** The file that a generator means by its reply. `asked` is what it was told to do. */
export async function fileMeant(reply: string, path: string, file: string, asked: string): Promise<FileReply> {
  const whole = readFileReply(reply, path, file)
  if (whole.content !== undefined && whole.content !== file && !(await isPartial(path, file, whole.content, asked)))
    return whole
  const content = await withShownCode(path, file, reply)
  return content === undefined ? whole : { content }
}
