// What can go wrong between the pool and a backend, in the same words for every provider.
import { ModelError, type ModelInfo } from './types.ts'

/** The backend failed, not the request: another backend, or this one in a moment, may answer it. */
export class Unreachable extends ModelError {
  constructor(message: string) {
    super('unavailable', message)
  }
}

/** A hosted API's quota is spent for now. */
export class RateLimited extends Unreachable {}

/** A server answered with an error status. */
export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

/** The model turns out to have no native tool calls. */
export class ToolsRefused extends Error {}

const BUSY_STATUSES = [502, 503, 504]
export const BAD_CALL_PROBLEM =
  'Your tool call could not be parsed, so nothing ran. Send it again, with its arguments as valid JSON.'

const OVERFLOW =
  /exceeds? (the )?(available |maximum )?context|exceed_context_size|maximum context length|(prompt|input) (is )?too (long|large)|longer than the context|exceeds the maximum number of tokens/i
const BAD_CALL =
  /(pars(e|ing)|invalid|malformed).{0,30}tool.?call|tool.?call.{0,30}pars|XML syntax error|failed to parse input at/i
const NO_TOOLS = /does not support tools|enable-auto-tool-choice|requires --jinja/i
const ENGINE_DIED = /runner has unexpectedly stopped|while running the model|EngineDead|EngineCore encountered/i

/** `fetch` says only "fetch failed", and keeps the reason in the error's cause. */
export function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error)
  if (error instanceof AggregateError && error.errors.length > 0) return reasonOf(error.errors[0])
  return error.cause instanceof Error ? reasonOf(error.cause) : error.message
}

/** Failures that are the model's doing, and that it can mend when told. */
export function problemOf(error: unknown): string | undefined {
  const reason = reasonOf(error)
  if (BAD_CALL.test(reason) && !NO_TOOLS.test(reason)) return BAD_CALL_PROBLEM
  // Ollama ends the stream this way when a model repeats one token.
  if (/did not receive done|token repeat limit/i.test(reason))
    return 'Your reply broke off before its end, so nothing ran. Reply again, without repeating yourself.'
  return undefined
}

export function overflow({ name, windowTokens }: ModelInfo): ModelError {
  const fix = 'Start a new session, send less text, or use a model with a longer context.'
  return new ModelError('overflow', `The prompt does not fit the ${windowTokens}-token context of ${name}. ${fix}`)
}

/** A server as messages name it, and the setting that leads to it. */
export interface ServerName {
  title: string
  url: string
  setting: string
}

export function explain(error: unknown, { title, url, setting }: ServerName, info: ModelInfo): Error {
  if (error instanceof ModelError) return error
  const reason = reasonOf(error).replace(/\.$/, '')
  const status = error instanceof HttpRefusal ? error.status : 0
  const failed = (fix: string): ModelError =>
    new ModelError('failed', `${title} could not run ${info.name}: ${reason}. ${fix}`)

  if (OVERFLOW.test(reason)) return overflow(info)
  if (NO_TOOLS.test(reason)) return new ToolsRefused(reason)
  if (status === 404)
    return new ModelError('unavailable', `${title} at ${url} has no model ${info.name}. Run \`threadsmith doctor\`.`)
  if (status === 401 || status === 403 || /API key not valid/i.test(reason))
    return new ModelError('unavailable', `${title} at ${url} refused access: ${reason}. Check ${setting}.`)
  if (status === 429)
    return new RateLimited(`${title} at ${url} limits requests: ${reason}. Try later, or raise the key's quota.`)
  if (BUSY_STATUSES.includes(status))
    return new Unreachable(`${title} at ${url} is busy: ${reason}. Try again, or give it fewer slots.`)
  if (ENGINE_DIED.test(reason)) return new Unreachable(`${title} at ${url} crashed: ${reason}. Its log says why.`)
  if (/memory|cudaMalloc/i.test(reason)) return failed('Free some memory, or set THREADSMITH_MODEL to a smaller model.')
  if (/(headers|body) timeout/i.test(reason))
    return new ModelError(
      'failed',
      `${info.name} stayed silent for too long. Restart ${title}, or use a smaller model.`,
    )
  // A failure of the connection itself, as opposed to one that the server reports.
  if (!(error instanceof TypeError && error.cause)) return failed(`${title}'s log has the details.`)
  return new Unreachable(
    `The connection to ${title} at ${url} failed: ${reason}. Start it, or run \`threadsmith doctor\`.`,
  )
}
