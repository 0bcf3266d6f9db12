export const DAY_MS = 86_400_000

export function daysAgo(days: number): Date {
  return new Date(Date.now() - days * DAY_MS)
}
