// The commands that open a scan with its mask in a viewer.
// The page holds no local path: it learns its own folder from its address when it is opened.

const IS_WINDOWS = navigator.platform.startsWith('Win');

// Quote a path so that a shell takes it as it is.
function quoted(path) {
  if (/^[\w/.:+-]+$/.test(path) && !path.startsWith('-')) return path;
  if (IS_WINDOWS && !/[$`%"]/.test(path)) return `"${path}"`;
  return `'${path.replaceAll("'", IS_WINDOWS ? "''" : "'\\''")}'`;
}

// Give the path of a file in the output folder; it is relative if the page came from a server.
function outputPath(name) {
  if (location.protocol !== 'file:') return name;
  const url = new URL(name.split('/').map(encodeURIComponent).join('/'), location.href);
  const path = decodeURIComponent(url.pathname).replace(/^\/(?=[A-Za-z]:)/, '');
  return url.host ? `//${url.host}${path}` : path;
}

function scanArgument(study, scan, typedFolder) {
  const folder = typedFolder.trim().replace(/^(["'])(.*)\1$/, '$2').replace(/[/\\]+$/, '');
  if (folder.startsWith('~/')) return `~/${quoted(`${folder.slice(2)}/${scan.scanFile}`)}`;
  if (folder) return quoted(`${folder}/${scan.scanFile}`);
  if (study.bidsFolder) return quoted(outputPath(`${study.bidsFolder}/${scan.scanFile}`));
  return `"$BIDS_DIR"/${quoted(scan.scanFile)}`;
}

// Give each viewer's command, and the file in which a correction is to be saved.
function viewerCommands(study, scan, typedFolder) {
  const image = scanArgument(study, scan, typedFolder), file = name => quoted(outputPath(name));
  const mask = scan.maskFile && file(scan.maskFile), {itksnap, fsleyes} = study.colours;
  return {
    itksnap: `itksnap -g ${image}${mask ? ` -s ${mask}` : ''} -l ${file(itksnap)}`,
    fsleyes: `fsleyes ${image}${mask ? ` ${mask} -ot label -l ${file(fsleyes)} -o` : ''}`,
    correction: outputPath(scan.editFile),
  };
}
