import type { ChatCall } from '../backend.ts'
import { explain, overflow, problemOf, type ServerName } from '../failures.ts'
import type { RawReply } from '../interpret.ts'
import { calibrationOf, countTokens, renderedTokens } from '../tokens.ts'
import type { ModelInfo } from '../types.ts'
import { Looping, type WatchedText, watchText } from './loop.ts'

/** From this share of the window on, a prompt leaves no room for a useful reply. */
export const NEAR_WINDOW = 0.85

const LOOPED =
  'Your reply kept repeating itself, so it was stopped and none of it was used. Reply again, briefly and in another way.'

export interface ReplyWriter {
  reply: RawReply
  say(content: string | null | undefined): void
  think(thinking: string | null | undefined): void
  /** Only watched: the provider puts the calls together itself. */
  argue(part: string | null | undefined): void
}

/** Arguments are JSON already, and other text is not. */
function isInPrompt({ prompt }: ChatCall, text: string): boolean {
  const shown = JSON.stringify(prompt.messages)
  return shown.includes(text) || shown.includes(JSON.stringify(text).slice(1, -1))
}

/** A server counts only at a reply's end. */
function estimateUsage({ name }: ModelInfo, { prompt }: ChatCall, written: string): RawReply['usage'] {
  const scaled = (tokens: number): number => Math.ceil(tokens * calibrationOf(name))
  return { promptTokens: scaled(renderedTokens(prompt)), outputTokens: scaled(countTokens(written)) }
}

/** Collects what `read` takes from a server's stream, and gives its failures the pool's meanings. */
export async function readReply(
  server: ServerName,
  info: ModelInfo,
  call: ChatCall,
  read: (writer: ReplyWriter, signal: AbortSignal) => Promise<void>,
): Promise<RawReply> {
  const usage = { promptTokens: 0, outputTokens: 0 }
  const reply: RawReply = { content: '', thinking: '', nativeCalls: [], cutOff: false, usage }
  const finished = new AbortController()
  const watch = (): WatchedText => watchText((repeated) => isInPrompt(call, repeated))
  const [content, thinking, args] = [watch(), watch(), watch()]
  let written = ''
  const into =
    (text: WatchedText, passOn?: (chunk: string) => void): ReplyWriter['say'] =>
    (chunk) => {
      if (!chunk) return
      written += chunk
      text.add(chunk)
      passOn?.(chunk)
    }
  const writer = {
    reply,
    say: into(content, call.onContent),
    think: into(thinking, call.onThinking),
    argue: into(args),
  }
  const whole = (): RawReply => ({ ...reply, content: content.text, thinking: thinking.text })
  try {
    await read(writer, AbortSignal.any([call.signal, finished.signal]))
  } catch (error) {
    call.signal.throwIfAborted()
    if (error instanceof Looping) return { ...whole(), problem: LOOPED, usage: estimateUsage(info, call, written) }
    const problem = problemOf(error)
    if (!problem) throw explain(error, server, info)
    return { ...whole(), problem }
  } finally {
    finished.abort()
  }
  const { promptTokens, outputTokens } = reply.usage
  const hitEdge = outputTokens < call.maxOutputTokens && promptTokens + outputTokens >= info.windowTokens - 1
  if (reply.cutOff && hitEdge && promptTokens > info.windowTokens * NEAR_WINDOW) throw overflow(info)
  return whole()
}
