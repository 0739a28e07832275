export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms >= 172_800_000) return `${formatNumber(ms / 86_400_000)} days`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Number((ms / 3_600_000).toFixed(1))} h`;
}

/** Groups digits without `Intl`, whose data costs megabytes to load. */
export function formatNumber(count: number): string {
  const digits = String(Math.round(count));
  return digits.length > 3 ? digits.replace(/\B(?=(\d{3})+$)/g, ",") : digits;
}

export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatShare(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KB", "MB", "GB"][power]}`;
}

/** An event time, in UTC. One that no date can hold stays a number. */
export function formatTime(ms: number): string {
  return new Date(ms).toJSON()?.replace(".000Z", "Z") ?? String(ms);
}

/** A cluster's host, as the host `own` shows it. */
export function formatHost(name: string | null, own: string): string {
  return `${name ?? "(starting)"}${name === own ? " (this one)" : ""}`;
}
