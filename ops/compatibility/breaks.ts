import { type Direction, type Schema, schemaBreaks } from './schema-breaks.ts'
import type { Content, Operation, Surface } from './surface.ts'

/** Each lets fewer people in than the one before. */
const LADDERS = [
  ['anyone', 'viewer', 'member', 'admin'],
  ...['project', 'session', 'plan', 'approval'].map((thing) =>
    ['read', 'write', 'manage'].map((right) => `${thing}:${right}`),
  ),
]

/** Names what is gone, and compares what is still there. */
function kept<T>(
  what: string,
  before: Record<string, T>,
  now: Record<string, T>,
  compare: (before: T, now: T, at: string) => string[],
): string[] {
  return Object.entries(before).flatMap(([name, old]) => {
    if (!(name in now)) return [`${what} ${name}: removed`]
    return JSON.stringify(old) === JSON.stringify(now[name]) ? [] : compare(old, now[name]!, `${what} ${name}`)
  })
}

function schemas(direction: Direction): (before: Schema, now: Schema, at: string) => string[] {
  return (before, now, at) => schemaBreaks(before, now, direction, at)
}

function names(before: string[], now: string[], at: string): string[] {
  return before.filter((name) => !now.includes(name)).map((name) => `${at} ${name}: removed`)
}

function queryOf({ parameters = [] }: Operation): Schema {
  const given = parameters.filter((parameter) => parameter.in !== 'path')
  return {
    type: 'object',
    properties: Object.fromEntries(given.map(({ name, schema }) => [name, schema])),
    required: given.filter(({ required }) => required).map(({ name }) => name),
  }
}

function bodyOf({ requestBody }: Operation): Schema {
  return requestBody?.content['application/json']?.schema ?? { type: 'object' }
}

function answerBreaks(before: Content, now: Content, at: string): string[] {
  return kept(at, before.content, now.content, (old, current) => schemaBreaks(old.schema, current.schema, 'output', at))
}

function operationBreaks(before: Operation, now: Operation, at: string): string[] {
  const [was, is] = [before['x-access'], now['x-access']]
  const isAsOpen = was === is || LADDERS.some((ladder) => ladder.slice(0, ladder.indexOf(was) + 1).includes(is))
  return [
    ...(isAsOpen ? [] : [`${at}: needs ${is}, not ${was}`]),
    ...schemaBreaks(queryOf(before), queryOf(now), 'input', `${at} query`),
    ...schemaBreaks(bodyOf(before), bodyOf(now), 'input', `${at} body`),
    ...kept(`${at} answer`, before.responses, now.responses, answerBreaks),
  ]
}

function routesOf({ openapi }: Surface): Record<string, Operation> {
  return Object.fromEntries(
    Object.entries(openapi.paths).flatMap(([path, methods]) =>
      // What a path's parameter is called is nothing to a caller.
      Object.entries(methods).map(([method, operation]) => [
        `${method.toUpperCase()} ${path.replace(/\{\w+\}/g, '{}')}`,
        operation,
      ]),
    ),
  )
}

/** Every way in which today's product fails what was written against, or stored by, a release. */
export function breaksOf(release: Surface, today: Surface): string[] {
  return [
    ...kept('route', routesOf(release), routesOf(today), operationBreaks),
    ...kept('event', release.events, today.events, schemas('output')),
    ...kept('tool', release.tools, today.tools, schemas('input')),
    ...kept('setting', release.settings, today.settings, schemas('input')),
    ...kept('command', release.commands, today.commands, names),
    ...kept('export', release.exports, today.exports, names),
    ...kept('stored', release.stored, today.stored, (_before, _now, at) => [`${at}: changed`]),
  ]
}
