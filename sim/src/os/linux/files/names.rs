//! Making, moving and removing names.

use super::paths::{Node, Place};
use super::virtual_tree::is_virtual;
use super::{AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, At};
use crate::os::linux::errno::*;
use crate::os::linux::{Call, Outcome, require};

const RENAME_NOREPLACE: u64 = 1;

impl Call<'_> {
    /// A name on the host, which need not exist. `.` and `..` are not names that can change.
    fn changeable(&mut self, path: At) -> Outcome<(Place, Node)> {
        let text = self.user.string(path.1)?;
        // Here a final slash asks for a folder, but does not follow a link to one.
        let end = text.iter().rposition(|&byte| byte != b'/').map_or(text.len(), |last| last + 1);
        let (place, node) = self.find(path.0, &text[..end], AT_SYMLINK_NOFOLLOW)?;
        require(
            end == text.len() || node.is_directory() || matches!(node, Node::Missing),
            ENOTDIR,
        )?;
        let last = text[..end].rsplit(|&byte| byte == b'/').next();
        require(!matches!(last, Some(b"." | b"..")), EINVAL)?;
        require(!is_virtual(&place.host) && !matches!(node, Node::Open(_)), EACCES)?;
        Ok((place, node))
    }

    fn unused(&mut self, path: At) -> Outcome<Place> {
        let (place, node) = self.resolve(path, AT_SYMLINK_NOFOLLOW)?;
        require(matches!(node, Node::Missing), EEXIST)?;
        require(!is_virtual(&place.host), EACCES)?;
        Ok(place)
    }

    /// The host may give a new file the identity of one that is gone; the guest must not see that.
    fn created(&mut self, place: &Place) -> Outcome<()> {
        let files = &mut self.kernel.files;
        files.inodes.forget(&files.host.metadata(&place.host, false)?);
        Ok(())
    }

    pub fn unlink(&mut self, path: At, flags: u64) -> Outcome {
        require(flags & !AT_REMOVEDIR == 0, EINVAL)?;
        let (place, node) = self.changeable(path)?;
        if flags == AT_REMOVEDIR {
            self.kernel.files.host.remove_folder(&place.host)?;
        } else {
            require(!node.is_directory(), EISDIR)?;
            self.kernel.files.host.remove_file(&place.host)?;
        }
        Ok(0)
    }

    pub fn mkdir(&mut self, path: At, mode: u64) -> Outcome {
        let place = self.unused(path)?;
        self.kernel.files.host.make_folder(&place.host)?;
        self.created(&place)?;
        // Some file systems have no modes.
        self.kernel.files.host.set_mode(&place.host, mode & !self.kernel.files.umask).ok();
        Ok(0)
    }

    pub fn rename(&mut self, from: At, to: At, flags: u64) -> Outcome {
        require(flags & !RENAME_NOREPLACE == 0, EINVAL)?;
        let ((from, _), (to, replaced)) = (self.changeable(from)?, self.changeable(to)?);
        require(flags == 0 || matches!(replaced, Node::Missing), EEXIST)?;
        self.kernel.files.host.rename(&from.host, &to.host)?;
        Ok(0)
    }

    pub fn link(&mut self, from: At, to: At, flags: u64) -> Outcome {
        let follows = flags & AT_SYMLINK_FOLLOW != 0;
        let (from, node) = self.resolve(from, if follows { 0 } else { AT_SYMLINK_NOFOLLOW })?;
        require(!matches!(node, Node::Missing), ENOENT)?;
        require(!is_virtual(&from.host), EXDEV)?;
        let to = self.unused(to)?;
        self.kernel.files.host.link(&from.host, &to.host)?;
        Ok(0)
    }

    pub fn symlink(&mut self, target: u64, path: At) -> Outcome {
        let (target, place) = (self.user.string(target)?, self.unused(path)?);
        self.kernel.files.host.symlink(&target, &place.host)?;
        self.created(&place)?;
        Ok(0)
    }

    pub fn readlink(&mut self, path: At, buffer: u64, size: i32) -> Outcome {
        require(size > 0, EINVAL)?;
        let (place, node) = self.resolve(path, AT_SYMLINK_NOFOLLOW)?;
        require(!matches!(node, Node::Missing), ENOENT)?;
        let mut target = node.link_target(&place, &self.kernel.files.host)?.ok_or(EINVAL)?;
        target.truncate(size as usize);
        self.user.write(buffer, &target)?;
        Ok(target.len() as u64)
    }
}
